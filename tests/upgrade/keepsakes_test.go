//go:build upgrade

package upgrade

import (
	"encoding/json"

	"github.com/shardd/shardd/tests/upgrade/meter"
)

const (
	// roamingSpace has one replica, so that moving it sends a snapshot from one build to another.
	roamingSpace = "roaming"
	// distantTimer is a key whose timer is not due before the test has ended.
	distantTimer = "distant"
	// scriptedAddition is an argument as a script would write it, and not as Go would.
	scriptedAddition = `{ "note": "caf\u00e9", "by": 7 }`
)

// keepsakes is what the old shardctl stores before the upgrade, and nothing touches afterwards.
type keepsakes struct {
	// token holds a lock, and stored is the JSON of a key with its revision.
	token, stored string
}

// furnish makes the spaces and the keepsakes, with the old shardctl.
func (r *rig) furnish() keepsakes {
	r.t.Helper()
	r.run(r.old, "balancer", "off") // The test decides which build leads.
	r.insist(r.old, "space", "create", meter.Space, "--machine", "meter", "--split-at", "e")
	r.insist(r.old, "space", "create", meter.KVSpace, "--hash", "2")
	r.insist(r.old, "space", "create", meter.LockSpace, "--machine", "lock")
	r.insist(r.old, "space", "create", roamingSpace, "--replicas", "1")

	r.run(r.old, "put", meter.KVSpace, "plain", "kept")
	r.run(r.old, "put", meter.KVSpace, "expiring", "kept for now", "--ttl", "1h")
	r.run(r.old, "call", meter.Space, distantTimer, "arm", "3600000")
	r.expect("7", r.old, "call", meter.Space, "scripted", "add", scriptedAddition, "--idempotency-key", "first")
	r.expect("5", r.old, "call", roamingSpace, "count", "incr", "5", "--idempotency-key", "first")
	return keepsakes{
		token:  r.run(r.old, "lock", "acquire", meter.LockSpace, "held", "--ttl", "1h"),
		stored: r.run(r.old, "get", meter.KVSpace, "plain", "-o", "json"),
	}
}

// checkKeepsakes reads the keepsakes with a build's shardctl, from the spaces whose names end in suffix.
func (r *rig) checkKeepsakes(k keepsakes, b build, suffix string) {
	r.t.Helper()
	meters, values := meter.Space+suffix, meter.KVSpace+suffix
	r.expect(k.stored, b, "get", values, "plain", "-o", "json")
	r.expect("kept for now", b, "get", values, "expiring")
	r.run(b, "lock", "renew", meter.LockSpace+suffix, "held", k.token)
	r.expect("7", b, "call", meters, "scripted", "add", scriptedAddition, "--idempotency-key", "first")
	r.expect("5", b, "call", roamingSpace+suffix, "count", "incr", "5", "--idempotency-key", "first")

	var distant meter.Reading
	r.must(json.Unmarshal([]byte(r.run(b, "call", meters, distantTimer, "read")), &distant))
	if distant != (meter.Reading{Armed: 1}) {
		r.t.Fatalf("the key whose timer is due in an hour holds %+v", distant)
	}
}
