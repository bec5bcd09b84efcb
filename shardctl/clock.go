package shardctl

import "time"

// tick counts calls of Tick. Waits are measured in it, so a clock that jumps ends none early.
type tick int64

// clock measures waits in ticks.
type clock struct {
	// ticks is how many ticks have passed, and period is the time between two of them.
	ticks         tick
	period        time.Duration
	electionTicks int
}

// timeouts returns the length of n election timeouts.
func (c *clock) timeouts(n int) tick { return tick(n * c.electionTicks) }

// ticksIn returns the fewest ticks that last for d.
func (c *clock) ticksIn(d time.Duration) tick { return tick((d + c.period - 1) / c.period) }

func (c *clock) duration(t tick) time.Duration { return time.Duration(t) * c.period }
