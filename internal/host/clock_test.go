package host

import (
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/disk"
)

// tickAmong passes some ticks, in each of which it hears from peers whose clocks are ahead by so much.
// Those whose clocks are wrong know it.
func (r *rig) tickAmong(ticks int, peers ...time.Duration) {
	for range ticks {
		r.uptime += r.tuning.Tick
		for i, ahead := range peers {
			r.hear(otherNode+base.NodeID(i), &pb.Beat{Wall: int64(r.trueTime().Add(ahead)), ClockOff: ahead != 0})
		}
		r.Tick()
		r.flush()
	}
}

// expectClock checks whether the host distrusts its clock, and how far ahead the time is that it goes by.
func (r *rig) expectClock(off bool, ahead time.Duration) {
	r.t.Helper()
	if got := r.env.Now.Sub(r.trueTime()); r.self.ClockOff != off || got != ahead || r.env.Uncompared {
		r.t.Errorf("off is %v, ahead %v and uncompared %v; want %v, %v and false",
			r.self.ClockOff, got, r.env.Uncompared, off, ahead)
	}
}

func TestClockIsJudgedByItsPeers(t *testing.T) {
	const hour = time.Hour
	skew := DefaultTuning().ClockSkew
	for name, c := range map[string]struct {
		own    time.Duration
		peers  []time.Duration
		off    bool
		goesBy time.Duration
	}{
		"all agree":            {0, []time.Duration{0, 0}, false, 0},
		"within the skew":      {skew, []time.Duration{0, 0}, false, skew},
		"past the skew":        {skew + time.Millisecond, []time.Duration{0, 0}, true, 0},
		"behind a majority":    {-hour, []time.Duration{0, 0}, true, 0},
		"one peer is wrong":    {0, []time.Duration{0, -hour}, false, 0},
		"the later of two":     {hour, []time.Duration{0}, true, 0},
		"no two agree":         {2 * hour, []time.Duration{hour, 0}, true, 0},
		"a minority's company": {hour, []time.Duration{hour, 0, 0, 0}, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, disk.Contents{})
			r.ahead = c.own
			r.tickAmong(1, c.peers...)
			r.expectClock(c.off, c.goesBy)
		})
	}
}

func TestClockIsUncomparedUntilAPeerIsHeard(t *testing.T) {
	r := newRig(t, disk.Contents{})
	r.tickAmong(r.tuning.ElectionTicks)
	if !r.env.Uncompared {
		t.Error("a clock that no peer has seen may stamp entries")
	}
	r.tickAmong(1, 0)
	r.expectClock(false, 0)
}

func TestJumpIsCaughtInTheTurnThatReadsIt(t *testing.T) {
	for _, jump := range []time.Duration{time.Hour, -time.Hour} {
		for _, silence := range []int{0, 3 * DefaultTuning().ElectionTicks} {
			r := newRig(t, disk.Contents{})
			r.tickAmong(1, 0, 0)
			r.tickAmong(silence)
			r.ahead = jump
			r.flush()
			r.expectClock(true, 0)
		}
	}
}

func TestClockThatWasOutvotedIsTrustedAfterItsProbation(t *testing.T) {
	r := newRig(t, disk.Contents{})
	r.ahead = time.Hour
	r.tickAmong(1, 0, 0)
	r.ahead = 0
	r.tickAmong(clockProbation*r.tuning.ElectionTicks-1, 0, 0)
	r.expectClock(true, 0)
	r.tickAmong(1, 0, 0)
	r.expectClock(false, 0)
}

func TestClockThatHoversAtTheLimitStaysOff(t *testing.T) {
	r := newRig(t, disk.Contents{})
	skew := r.tuning.ClockSkew
	// The peers' clocks have been backed, so the node would go by theirs even without their majority.
	tick := func(ticks int, ahead time.Duration) {
		r.ahead = ahead
		for range ticks {
			r.uptime += r.tuning.Tick
			for peer := range base.NodeID(2) {
				r.hear(otherNode+peer, &pb.Beat{Wall: int64(r.trueTime()), ClockBacked: true})
			}
			r.Tick()
			r.flush()
		}
	}
	tick(1, skew+time.Millisecond)
	tick(2*clockProbation*r.tuning.ElectionTicks, skew-time.Millisecond)
	r.expectClock(true, 0)
	tick(1, skew/2)
	r.expectClock(false, skew/2)
}

func TestEarlierOfTwoClocksPrevailsUnlessTheOtherHasBeenBacked(t *testing.T) {
	for backed, goesBy := range map[bool]time.Duration{false: 0, true: time.Hour} {
		r := newRig(t, disk.Contents{})
		r.hear(otherNode, &pb.Beat{Wall: int64(r.trueTime().Add(time.Hour)), ClockBacked: backed})
		r.flush()
		r.expectClock(backed, goesBy)
	}
}
