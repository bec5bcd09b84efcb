package divergence

import (
	"math"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

const (
	// maxTrailBytes bounds a replica's trail, at some tens of thousands of commands.
	maxTrailBytes = 2 << 20
	// absentTrailBytes is how much of it is kept for a member that is down, so that idle shards stay small.
	absentTrailBytes = 4 << 10
)

// Witness is what any replica keeps in order to be compared with the others.
type Witness struct {
	trail apply.Trail
	// question waits for the replica to apply the entry that it is about. asker is the node that sent it.
	question *pb.DigestAsk
	asker    base.NodeID
}

// Reset starts the trail afresh, from a state whose history is unknown or no longer matters.
func (w *Witness) Reset(m apply.Meta) { w.trail = apply.TrailFrom(m) }

// Record extends the trail by entries that have been applied, and returns by how many bytes it grew.
func (w *Witness) Record(steps ...apply.Step) (grown int) {
	for _, step := range steps {
		w.trail.Add(step)
		grown += step.Bytes()
	}
	w.trail.Forget(math.MaxUint64, maxTrailBytes)
	return grown
}

// Ask takes a leader's question. A replica that lags keeps the older of one leader's questions, since
// otherwise it might never reach the entry of any.
func (w *Witness) Ask(from base.NodeID, question *pb.DigestAsk) {
	if w.question == nil || question.GetTerm() > w.question.GetTerm() {
		w.question, w.asker = question, from
	}
}

// Asked reports whether a question is waiting.
func (w *Witness) Asked() bool { return w.question != nil }

// Answer returns the answer to the waiting question and the node to send it to, for a replica in state
// m. The answer is nil if there is none to give yet.
func (w *Witness) Answer(self base.ReplicaID, m *apply.Meta, parked bool) (base.NodeID, *pb.DigestAnswer) {
	index := base.Index(w.question.GetIndex())
	if w.question == nil || !parked && m.Applied.Index < index {
		return 0, nil
	}
	answer := &pb.DigestAnswer{Ask: w.question, Replica: uint64(self), Parked: parked}
	w.question = nil
	switch digest, known := w.trail.At(index); {
	case m.Divergent():
		answer.OddAt = uint64(m.Applied.Index)
	case parked:
	case !known:
		return 0, nil // The leader's next question will be about a later entry.
	case uint64(digest) == answer.GetAsk().GetDigest():
		answer.Digest = uint64(digest)
		w.trail.Forget(index, 0)
	default:
		answer.Digest, answer.Trail = uint64(digest), w.trail.Proto()
	}
	return w.asker, answer
}
