"""Calls the bank machine over HTTP, with nothing but Python's standard library.

    python3 bank.py http://127.0.0.1:7400 cursor.txt

Each run makes a deposit and a transfer in the space "accounts", which must keep its changes. It then
prints the changes that no earlier run has printed, and saves its place in the file.
"""

import http.client
import json
import os
import sys
import time
import uuid
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

ATTEMPTS = 5
# These statuses, like a broken connection, say that another attempt may work.
PASSING = {429, 503, 504}


class Failure(Exception):
    """The node's answer that a request failed. reply["error"] says whether anything was changed."""

    def __init__(self, reply):
        super().__init__(reply["message"])
        self.reply = reply


def send(url, body=None, headers=()):
    """Returns the open response to a request, which must be safe to repeat."""
    for attempt in range(1, ATTEMPTS + 1):
        try:
            return urlopen(Request(url, body, dict(headers)), timeout=30)
        except HTTPError as error:
            if error.code not in PASSING or attempt == ATTEMPTS:
                raise Failure(json.load(error)) from None
        except (OSError, http.client.HTTPException):
            if attempt == ATTEMPTS:
                raise
        time.sleep(0.2 * attempt)


def command(url, argument):
    # Every attempt carries the same idempotency key, so the command applies once.
    with send(url, json.dumps(argument).encode(), {"Idempotency-Key": str(uuid.uuid4())}) as response:
        return json.load(response)


def events(response):
    """Yields each server-sent event as a dict of its fields. The node puts each field on one line."""
    event = {}
    for line in response:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        if value:
            event[name] = value
        elif line == b"\n" and event:
            yield event
            event = {}


def changes(url, cursor):
    """Yields the changes after a cursor in batches, each with the cursor that follows it."""
    batch = []
    with send(url + "?from=oldest", headers={"Last-Event-ID": cursor} if cursor else {}) as response:
        for event in events(response):
            kind, data = event.get("event"), json.loads(event["data"])
            if kind == "error":
                raise Failure(data)
            if kind is None:
                batch.append(data)
            # Changes that no ID has followed yet would come again after a break, so they wait for one.
            if "id" in event:
                yield batch, event["id"]
                batch = []
            if kind == "end":
                return
    raise ConnectionError("the feed broke off: run again to resume it")


def main(node, cursor_file):
    accounts = node + "/v1/spaces/accounts"
    print("deposit:", command(accounts + "/call/deposit?" + urlencode({"key": "alice"}), 100))
    print("transfer:", command(node + "/v1/transact", [
        {"space": "accounts", "key": "alice", "op": "deposit", "arg": -30},
        {"space": "accounts", "key": "bob", "op": "deposit", "arg": 30},
    ]))

    saved = cursor_file.read_text().strip() if cursor_file.exists() else None
    for batch, cursor in changes(accounts + "/changes", saved):
        for change in batch:
            print("change:", json.dumps(change.get("key")), json.dumps(change["set"]), flush=True)
        # A real reader commits the cursor together with what it makes of the batch.
        draft = cursor_file.with_name(cursor_file.name + ".new")
        draft.write_text(cursor)
        os.replace(draft, cursor_file)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: bank.py URL CURSOR_FILE")
    try:
        main(sys.argv[1].rstrip("/"), Path(sys.argv[2]))
    except (Failure, OSError, http.client.HTTPException) as error:
        sys.exit(f"bank.py: {error}")
