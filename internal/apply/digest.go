package apply

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

// Digest is a running hash of all that handlers have written and returned in the commands that every replica ran.
// Replicas that have applied the same entries have the same one, unless a handler is not deterministic. A delta
// leaves it as it is.
type Digest uint64

// with adds a word to the digest. It is one-to-one in both arguments, so digests that differ go on differing.
func (d Digest) with(word uint64) Digest {
	const odd = 0x9e3779b97f4a7c15
	return Digest(bits.RotateLeft64((uint64(d)^word)*odd, 29))
}

// These tags keep effects of different kinds from hashing alike.
const (
	keyCleared = iota + 1
	fieldDeleted
	fieldSet
	timersChanged
	messageSent
)

// digestCall adds a handler's run to the shard's digest, and to the entry's step.
//
// Only the net effect counts, not the order of the writes. Nor does the text of an error or a panic,
// which may hold an address, or be worded otherwise by another build.
func (t *tx) digestCall(op *definition.Operation, result wire.Result) {
	if t.query || t.evaluation != nil {
		return
	}
	d := t.digestEffects(t.shard.meta.Digest, result)
	t.shard.meta.Digest = d
	if t.calls == nil {
		// An entry is often much like the last, so the last one's size is a good guess.
		t.calls = make([]byte, 0, t.shard.stepBytes+t.shard.stepBytes/8)
	}
	t.calls = wire.AppendTrace(t.calls, uint64(d), op.Name, t.key)
}

// digestEffects adds to d what the running handler has returned and written.
func (t *tx) digestEffects(d Digest, result wire.Result) Digest {
	// The status is offset, or a shard's first call could leave its digest at zero.
	d = d.with(uint64(result.Status) + 1)
	if result.Status != wire.Panicked && result.Status != wire.Invalid {
		d = d.with(hashValue(result))
	}
	if result.Status == wire.OK {
		d = t.digestWrites(d)
	}
	return d
}

// hashValue hashes what a result carries. For an error it hashes only the name, since builds may word the text
// differently.
func hashValue(result wire.Result) uint64 {
	if result.Status == wire.Failed {
		return xxhash.Sum64(result.FailureName())
	}
	return xxhash.Sum64(result.Value)
}

func (t *tx) digestWrites(d Digest) Digest {
	if t.writes.Cleared {
		d = d.with(keyCleared)
	}
	for f := range t.writes.Fields.All() {
		d = d.with(xxhash.Sum64String(f.Name))
		if f.Value == nil {
			d = d.with(fieldDeleted)
		} else {
			d = d.with(fieldSet).with(xxhash.Sum64(f.Value))
		}
	}
	// The timers' hashes are summed, so that their order does not count. A cancellation in a shard that has no
	// timers is left out, since CancelTimer lists it only if the command has already touched a timer.
	var timers uint64
	for _, changed := range t.timers {
		if changed.due != 0 || t.shard.meta.NextTimer != 0 {
			timers += uint64(Digest(xxhash.Sum64String(changed.name)).with(uint64(changed.due)))
		}
	}
	if timers != 0 {
		d = d.with(timersChanged).with(timers)
	}
	for _, m := range t.mail.sent {
		d = d.with(messageSent).with(xxhash.Sum64(m.encoded)).with(uint64(m.due))
	}
	return d
}

// endStep adds to steps what the entry at index did to the digest, if it ran any handler.
func (t *tx) endStep(steps []Step, index base.Index) []Step {
	if t.calls != nil {
		steps = append(steps, Step{index, t.shard.meta.Digest, t.calls})
		t.shard.stepBytes, t.calls = len(t.calls), nil
	}
	return steps
}
