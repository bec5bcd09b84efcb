package peer

import (
	"sync"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// maxQueuedBytes bounds what waits to be sent on one lane. Raft's flow control keeps a healthy
	// peer far below it, and repairs what is dropped above it.
	maxQueuedBytes = 64 << 20
	// minQueuedBytes is a lane's bound however many peers there are.
	minQueuedBytes = 2 * fullMessageBytes
	// fullMessageBytes is the size at which a message takes no more. It is well inside a stream's
	// window, so the receiver unpacks one message while the next is on its way.
	fullMessageBytes = base.MaxMessageBytes / 32
)

// laneBytes divides the budget for outgoing frames among the peers, so that one that has stopped reading takes
// nothing from the others. A lane holds up to its bound in its queue, and as much again that is being sent.
func laneBytes(budget, peers int) int {
	return min(max(budget/(2*peers), minQueuedBytes), maxQueuedBytes)
}

// frameQueue passes frames from the loop to a lane's goroutine.
type frameQueue struct {
	filled waiting.Signal

	mu      sync.Mutex
	frames  []wire.Frame
	bytes   int
	dropped bool
}

func (q *frameQueue) enqueue(frame wire.Frame, limit int) {
	size := frame.Size()
	q.mu.Lock()
	if q.bytes >= limit {
		q.dropped = true
	} else {
		q.frames = append(q.frames, frame)
		q.bytes += size
	}
	q.mu.Unlock()
	q.filled.Raise()
}

// take empties the queue, and reports whether anything was dropped since the last call. It reuses
// spent, which is what it returned then.
func (q *frameQueue) take(spent []wire.Frame) (frames []wire.Frame, dropped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	frames, dropped = q.frames, q.dropped
	q.frames, q.bytes, q.dropped = spent[:0], 0, false
	return frames, dropped
}

// discard empties the queue, and reports whether anything was lost.
func (q *frameQueue) discard() bool {
	frames, dropped := q.take(nil)
	return dropped || len(frames) > 0
}

// framePacker joins and cuts frames into gRPC messages. The codec copies a message while it is
// being sent, so one buffer serves them all.
type framePacker struct {
	send      func(*pb.Frame) error
	message   pb.Frame
	noteBytes int
}

// sendAll sends frames, and clears them so that their entries can be freed.
func (p *framePacker) sendAll(frames []wire.Frame) error {
	defer clear(frames)
	for _, frame := range frames {
		for i := range frame.Messages {
			p.message.Messages = wire.AppendEnvelope(p.message.Messages, &frame.Messages[i])
			if err := p.flushAt(fullMessageBytes); err != nil {
				return err
			}
		}
		for _, note := range frame.Notes {
			p.message.Notes = append(p.message.Notes, note)
			p.noteBytes += 1 + note.SizeVT()
			if err := p.flushAt(fullMessageBytes); err != nil {
				return err
			}
		}
	}
	return p.flushAt(1)
}

func (p *framePacker) flushAt(size int) error {
	if len(p.message.Messages)+p.noteBytes < size {
		return nil
	}
	err := p.send(&p.message)
	clear(p.message.Notes)
	p.message.Messages, p.message.Notes, p.noteBytes = p.message.Messages[:0], p.message.Notes[:0], 0
	return err
}
