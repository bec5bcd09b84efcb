package sim

import (
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// roundsKey is the errand key that rounds have to themselves.
const roundsKey = errandKeys

// rounds is the check that no wake-up is lost. In each round some calls wait, and then one command gives every one of
// them what it waits for. Nothing else writes to their key, and they have no deadline, so a call that is not woken
// holds up its round until the run ends.
type rounds struct {
	// number is the latest round's, and left counts its calls that have not returned.
	number, left int
}

// playRound starts a round, and another after it until the run is stopping.
func (w *world) playRound() {
	if !w.history.stopping {
		w.startRound(w.playRound)
	}
}

func (w *world) startRound(then func()) {
	r := &w.rounds
	r.number++
	number, waiters := r.number, 1+w.rand.IntN(maxRoundWaiters)
	r.left = waiters + 1
	returned := func() {
		r.left--
		if r.left == 0 {
			w.reach(roundEnded)
			w.after(w.about(w.electionTimeout()), then)
		}
	}
	open := opening{Round: number, Delay: pick(w.rand, 0, w.about(w.electionTimeout()))}
	for range waiters {
		seat := seat{Round: number, Number: w.rand.IntN(roundSeats)}
		request := pick(w.rand, roundCall(route.Command, opTake, seat), roundCall(route.Command, opTake, seat),
			roundCall(route.Query, opSit, seat), roundCall(route.Query, opSit, seat), roundCall(route.Query, opGate, seat))
		if request.Operation == opTake {
			open.Tokens++
			if w.chance(0.3) {
				w.haunt(request)
			}
		}
		w.after(w.about(w.think), func() { pick(w.rand, w.clients...).ask(request, forever, func(int, error) { returned() }) })
	}
	// The write in between changes nothing that the calls wait for, and has the leader find out what they read.
	c := pick(w.rand, w.clients...)
	w.after(w.about(2*w.think), func() {
		c.insist(roundCall(route.Command, opStir, number), func(int) {
			c.insist(roundCall(route.Command, opOpen, open), func(int) { returned() })
		})
	})
}

// haunt places a watch for a command whose client has died, so that its turn is wasted.
func (w *world) haunt(request route.Request) {
	c := w.operator.leader()
	if c == nil {
		return
	}
	list, _ := c.ListShards(&sharddpb.ListShardsRequest{Space: spaceName})
	for _, shard := range list.GetShards() {
		for _, n := range w.nodes {
			w.hauntReplica(n, base.GroupID(shard.GetId()), request)
		}
	}
}

// hauntReplica leaves it to the replica to refuse the watch, unless it leads the key's shard.
func (w *world) hauntReplica(n *node, group base.GroupID, request route.Request) {
	l := n.life
	if l == nil {
		return
	}
	watch := &sharddpb.Watch{
		Key: []byte(request.Key), Token: w.rand.Uint64(), WaitUs: uint64(wire.MaxWait / time.Microsecond),
		Operation: request.Operation, Argument: request.Argument, Command: true,
	}
	n.do(l, func() {
		vetted, why := l.host.Vet(&sharddpb.Parcel{Shard: uint64(group), Machine: machineName, Watch: watch})
		if status, _ := l.host.Replica(group); why == nil && status.GetRole() == "leader" {
			l.host.Submit(vetted, func(*sharddpb.Receipt) {})
		}
	})
}

// finishRounds waits for the round that is under way. It then plays some in the calm, where no fault can wake a call
// that its leader has forgotten.
func (w *world) finishRounds() {
	const calmRounds = 2
	w.within("wake all the calls of the last round", func() bool { return w.rounds.left == 0 })
	for range calmRounds {
		w.startRound(func() {})
		w.within("wake all the calls of a round in the calm", func() bool { return w.rounds.left == 0 })
	}
}
