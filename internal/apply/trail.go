package apply

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Step records an entry that changed the digest, and the digest after it. It is never modified once it is made.
type Step struct {
	Index  base.Index
	Digest Digest
	// calls holds a packed wire.Trace for each handler that ran. The step of a merge has none.
	calls []byte
}

// stepOverhead estimates the memory that a step takes beyond its calls.
const stepOverhead = 48

// Bytes is about the memory that the step holds.
func (s Step) Bytes() int { return stepOverhead + cap(s.calls) }

// Trail records the steps by which a replica's digest has changed since some entry, so that a divergence can be
// traced to one call. It is kept only in memory, and only until the replicas have agreed on the digest.
type Trail struct {
	start Step
	steps []Step
	bytes int
}

// TrailFrom returns a trail that starts at m.
func TrailFrom(m Meta) Trail { return Trail{start: Step{Index: m.Applied.Index, Digest: m.Digest}} }

// Add appends the step of a later entry.
func (t *Trail) Add(s Step) { t.steps, t.bytes = append(t.steps, s), t.bytes+s.Bytes() }

// Forget drops steps up to index, oldest first, until the trail holds at most keepBytes.
func (t *Trail) Forget(index base.Index, keepBytes int) {
	for t.bytes > keepBytes && t.steps[0].Index <= index {
		t.start, t.bytes = Step{Index: t.steps[0].Index, Digest: t.steps[0].Digest}, t.bytes-t.steps[0].Bytes()
		t.steps[0], t.steps = Step{}, t.steps[1:]
	}
	if len(t.steps) == 0 {
		t.steps = nil
	}
}

// At returns the digest as of an entry that has been applied. It reports false if the entry is before the trail's
// start.
func (t *Trail) At(index base.Index) (Digest, bool) {
	if before := len(t.steps) - len(t.after(index)); before > 0 {
		return t.steps[before-1].Digest, true
	}
	return t.start.Digest, index >= t.start.Index
}

func (t *Trail) after(index base.Index) []Step {
	return t.steps[sort.Search(len(t.steps), func(i int) bool { return t.steps[i].Index > index }):]
}

// FirstDifference finds where two trails that end in different digests first differ.
func FirstDifference(a, b *Trail) *sharddpb.Divergence {
	start := max(a.start.Index, b.start.Index)
	ours, _ := a.At(start)
	if theirs, _ := b.At(start); ours != theirs {
		if start == base.InitialIndex {
			return &sharddpb.Divergence{Origin: sharddpb.Divergence_ORIGIN_SPLIT, Index: uint64(start)}
		}
		return &sharddpb.Divergence{Origin: sharddpb.Divergence_ORIGIN_FORGOTTEN, Index: uint64(start)}
	}
	as, bs := a.after(start), b.after(start)
	for ; len(as) > 0 && len(bs) > 0; as, bs = as[1:], bs[1:] {
		if as[0].Digest != bs[0].Digest {
			return firstDifferentCall(as[0], bs[0])
		}
	}
	return &sharddpb.Divergence{Origin: sharddpb.Divergence_ORIGIN_FORGOTTEN, Index: uint64(max(a.last().Index, b.last().Index))}
}

func (t *Trail) last() Step {
	if len(t.steps) == 0 {
		return t.start
	}
	return t.steps[len(t.steps)-1]
}

// firstDifferentCall looks into an entry that two replicas began in the same state. They ran the same
// handlers on the same keys, up to and including the first that came out differently.
func firstDifferentCall(a, b Step) *sharddpb.Divergence {
	found := &sharddpb.Divergence{Origin: sharddpb.Divergence_ORIGIN_MERGE, Index: uint64(a.Index)}
	for ours, theirs := a.calls, b.calls; len(ours) > 0; {
		call, rest, err := wire.NextTrace(ours)
		if err != nil {
			found.Origin = sharddpb.Divergence_ORIGIN_FORGOTTEN
			break
		}
		found.Origin, found.Key = sharddpb.Divergence_ORIGIN_HANDLER, bytes.Clone(call.Key)
		found.Operation = strings.ToValidUTF8(string(call.Operation), "?")
		other, otherRest, err := wire.NextTrace(theirs)
		if err != nil || other.Digest != call.Digest {
			break
		}
		ours, theirs = rest, otherRest
	}
	return found
}

// TrailOf is the inverse of Proto.
func TrailOf(p *pb.Trail) *Trail {
	step := func(p *pb.Trail_Step) Step {
		return Step{base.Index(p.GetIndex()), Digest(p.GetDigest()), slices.Clip(p.GetCalls())}
	}
	t := &Trail{start: step(p.GetStart())}
	for _, s := range p.GetSteps() {
		t.Add(step(s))
	}
	return t
}

// Proto returns the form that is sent.
func (t *Trail) Proto() *pb.Trail {
	step := func(s Step) *pb.Trail_Step {
		return &pb.Trail_Step{Index: uint64(s.Index), Digest: uint64(s.Digest), Calls: s.calls}
	}
	p := &pb.Trail{Start: step(t.start)}
	for _, s := range t.steps {
		p.Steps = append(p.Steps, step(s))
	}
	return p
}
