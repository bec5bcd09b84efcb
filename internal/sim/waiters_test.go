package sim

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/examples/queue"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/lock"
)

// crowd is a story in which many calls of a shipped machine wait for one key.
type crowd struct {
	*story
	machine *machine.Machine
	// runs counts the runs of the operations, on any node and for any reason, and calls the calls that were made.
	runs, calls int
	open        map[*route.Call]*client
}

func newCrowd(s *story, m *machine.Machine, operations ...string) *crowd {
	c, engine := &crowd{story: s, machine: m, open: map[*route.Call]*client{}}, (*definition.Machine)(m)
	for _, name := range operations {
		op := *engine.Operation([]byte(name))
		run := op.Run
		op.Name, op.Run = m.Name()+"."+name, func(store definition.Store, argument []byte) wire.Result {
			c.runs++
			return run(store, argument)
		}
		s.machines[machineName].Add(&op)
	}
	s.space()
	return c
}

// start has the clients take turns to make a call.
func (c *crowd) start(op string, argument any, idempotencyKey string, then func(result []byte)) {
	operation := (*definition.Machine)(c.machine).Operation([]byte(op))
	text, err := json.Marshal(argument)
	c.must(err)
	request := errand(route.Command, c.machine.Name()+"."+op, 0, 0)
	if operation.Query {
		request.Kind = route.Query
	}
	request.IdempotencyKey = idempotencyKey
	request.Argument, err = operation.ArgumentFromJSON(text)
	c.must(err)
	c.calls++
	var call *route.Call
	by := c.clients[c.calls%len(c.clients)]
	call, _ = by.launch(request, func(outcome route.Outcome) {
		delete(c.open, call)
		c.must(outcome.Err)
		then(outcome.Result)
	})
	c.open[call] = by
}

// rest waits until the leader holds every call that has not ended.
func (c *crowd) rest() {
	c.pass(time.Second)
	c.within("come to rest", func() bool {
		for call, by := range c.open {
			if _, held := by.router.Held(call); !held {
				return false
			}
		}
		return true
	})
}

func (c *crowd) do(op string, argument any) {
	done := false
	c.start(op, argument, "", func([]byte) { done = true })
	c.until("finish "+op, func() bool { return done })
}

// cost returns how many runs it takes to do something, and to come to rest afterwards.
func (c *crowd) cost(do func()) int {
	c.rest()
	before := c.runs
	do()
	c.rest()
	return c.runs - before
}

// consumers is a crowd on examples/queue.
type consumers struct {
	*crowd
	// popped holds the jobs that have been delivered.
	popped []string
}

func newConsumers(s *story) *consumers {
	return &consumers{crowd: newCrowd(s, queue.Machine, "push", "pop")}
}

func (c *consumers) pop(timeout time.Duration, idempotencyKey string) {
	c.start("pop", timeout, idempotencyKey, func(job []byte) { c.popped = append(c.popped, string(job)) })
}

func (c *consumers) deliver(n int) {
	c.until("deliver the jobs", func() bool { return len(c.popped) >= n })
}

func TestJobCostsTheSameHoweverManyConsumersWait(t *testing.T) {
	const waiters, timeout = 1000, 10 * time.Second
	for _, clients := range []int{1, 20} {
		tellWith(t, 3, func(p *plan) { p.clients = clients }, func(s *story) {
			c := newConsumers(s)
			for i := range waiters {
				c.pop(timeout, []string{"", fmt.Sprint(i)}[i%2])
			}
			// The push runs, and the pop is probed, runs, and is probed again.
			pushed := c.cost(func() { c.do("push", "job") })
			s.expect(pushed == 4 && len(c.popped) == 1, "a job took %d runs, and was delivered %d times", pushed, len(c.popped))
			shown := c.cost(func() { c.deliver(2) })
			s.expect(shown <= 4 && len(c.popped) == 2, "a job that showed again took %d runs, and was delivered %d times", shown, len(c.popped))
		})
	}
}

func TestBurstOfJobsReachesItsConsumersAtOnce(t *testing.T) {
	const waiters, jobs = 2000, 100
	tell(t, 3, nil, func(s *story) {
		c := newConsumers(s)
		for range waiters {
			c.pop(time.Hour, "")
		}
		runs := c.cost(func() {
			pushed := 0
			for range jobs {
				c.start("push", "job", "", func([]byte) { pushed++ })
			}
			s.until("push the jobs", func() bool { return pushed == jobs })
			s.expect(s.reached[event.WatchWokenByProbe] >= jobs, "the jobs are in, and %d are woken", s.reached[event.WatchWokenByProbe])
			c.deliver(jobs)
		})
		s.expect(runs <= 8*jobs, "%d jobs took %d runs", jobs, runs)
	})
}

func TestConsumersThatDifferAreProbedAndNotWoken(t *testing.T) {
	const waiters = 500
	tell(t, 3, nil, func(s *story) {
		c := newConsumers(s)
		for i := range time.Duration(waiters) {
			c.pop(time.Hour+i, "")
		}
		runs := c.cost(func() { c.do("push", "job") })
		woken := s.reached[event.WatchWokenByProbe] + s.reached[event.WatchWoken]
		s.expect(len(c.popped) == 1 && woken == 1 && runs < 2*waiters, "a job woke %d, and took %d runs", woken, runs)
	})
}

func TestJobGetsPastConsumersThatHaveDied(t *testing.T) {
	const dead = 500
	tell(t, 3, nil, func(s *story) {
		c, group := newConsumers(s), s.shards()[0]
		request := errand(route.Command, "queue.pop", 0, int(time.Hour))
		for range dead {
			s.hauntReplica(s.leader(group), group, request)
		}
		s.pass(time.Second)
		c.pop(time.Hour, "")
		s.pass(time.Second)
		began := s.now
		c.do("push", "job")
		c.deliver(1)
		s.expect(s.reached[event.WatchWokenByProbe] == dead+1, "%d were woken", s.reached[event.WatchWokenByProbe])
		s.expect(s.now-began < 12*s.tuning.Tick, "the job took %v", s.now-began)
	})
}

func TestCallsUnderOneIdempotencyKeyAreWokenTogether(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		c := newConsumers(s)
		c.pop(time.Hour, "same")
		c.pop(time.Hour, "same")
		c.cost(func() { c.do("push", "job") })
		s.expect(len(c.popped) == 2 && c.popped[0] == c.popped[1], "the calls got %q", c.popped)
	})
}

func TestWatchThatFindsNoRoomHoldsUpNoOther(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { t.WatchBytes = 1 }, func(s *story) {
		s.space()
		woken := false
		s.clients[1].ask(errand(route.Query, opPeek, 0, 0), forever, func(int, error) { woken = true })
		s.pass(time.Second)
		// The latest watch goes to the front of its queue.
		s.clients[1].ask(errand(route.Query, opPeek, 1, 0), forever, func(int, error) {})
		s.pass(time.Second)
		s.errand(opGive, 1)
		s.until("wake the first call", func() bool { return woken })
		s.arose(event.TooManyWatches)
	})
}

func TestLockChangesHandsAtTheSameCostHoweverManyContend(t *testing.T) {
	const contenders = 500
	tell(t, 3, nil, func(s *story) {
		s.machines[machineName].AddTimer((*definition.Machine)(lock.Machine).Timer("alarm"))
		c := newCrowd(s, lock.Machine, "queue", "await", "release")
		var tokens []uint64
		var contend func(ticket uint64)
		contend = func(ticket uint64) {
			c.start("queue", map[string]any{"ttl": "1h", "ticket": ticket}, "", func(result []byte) {
				var got struct{ Token, Ticket uint64 }
				s.must(json.Unmarshal(result, &got))
				if got.Token != 0 {
					tokens = append(tokens, got.Token)
					return
				}
				c.start("await", got.Ticket, "", func([]byte) { contend(got.Ticket) })
			})
		}
		for range contenders {
			contend(0)
		}
		for round := 1; round <= 4; round++ {
			runs := c.cost(func() { c.do("release", tokens[round-1]) })
			// The first write after a call has begun to wait finds out what it read.
			s.expect(len(tokens) == round+1 && (round == 1 || runs <= 6), "holder %d took %d runs", len(tokens), runs)
		}
	})
}

func TestCallThatMayHaveKilledItsLeaderIsNotProbedByTheNext(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		c := newConsumers(s)
		c.pop(time.Hour, "")
		c.rest()
		s.restart(s.leader(s.shards()[0]))
		c.cost(func() { c.do("push", "job") })
		s.expect(len(c.popped) == 1 && s.reached[event.WatchWokenByProbe] == 0, "the call was probed, or was not woken")
	})
}
