package web

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/base"
)

// keyHeaders are the two names under which an idempotency key is commonly sent.
var keyHeaders = []string{"Idempotency-Key", "X-Idempotency-Key"}

// quotedString matches a string of RFC 8941, which is how the header's draft standard writes a key.
var quotedString = regexp.MustCompile(`^"((?:[^"\\]|\\["\\])*)"$`)

// checkHeaders refuses a header that its sender would trust to protect a call, and that has no effect.
func checkHeaders(header http.Header) error {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		switch {
		case slices.Contains(keyHeaders, name):
		case resemblesIdempotencyKey(name):
			return invalid("the header %.64q has no effect, so a retry would run again: name it Idempotency-Key", name)
		case name == "If-Match", name == "If-None-Match", name == "If-Unmodified-Since":
			return invalid("the header %s has no effect on a call: put the condition in the argument, as kv's put_if does", name)
		}
	}
	return nil
}

func resemblesIdempotencyKey(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "idempoten") || name == "repeatability-request-id"
}

// idempotencyKey returns the one key that the headers give, or "" if they give none.
func idempotencyKey(header http.Header) (found string, _ error) {
	for _, name := range keyHeaders {
		for _, value := range header.Values(name) {
			key, err := parseIdempotencyKey(value)
			if err != nil {
				return "", err
			}
			if found != "" && key != found {
				return "", invalid("the Idempotency-Key is given as both %.32q and %.32q: give it once", found, key)
			}
			found = key
		}
	}
	return found, nil
}

// parseIdempotencyKey refuses an empty one, which is most often a variable that was not set: all such
// calls would be taken for repeats of the first.
func parseIdempotencyKey(value string) (string, error) {
	key := value
	if strings.HasPrefix(value, `"`) {
		match := quotedString.FindStringSubmatch(value)
		if match == nil {
			return "", invalid(`an Idempotency-Key in quotes is one string, with a \ only before " or \, and %.32q is not`, value)
		}
		key = strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(match[1])
	}
	if strings.TrimSpace(key) == "" || len(key) > base.MaxIdempotencyKeyBytes || !utf8.ValidString(key) {
		return "", invalid("an Idempotency-Key is 1 to %d bytes of UTF-8, such as a UUID, and %.32q is not",
			base.MaxIdempotencyKeyBytes, key)
	}
	return key, nil
}
