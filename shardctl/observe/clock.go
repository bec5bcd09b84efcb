package observe

import "time"

// Tick counts calls of Tick. Waits are measured in it, so a clock that jumps ends none early.
type Tick int64

// Clock measures waits in ticks.
type Clock struct {
	// Ticks is how many ticks have passed, and period is the time between two of them.
	Ticks         Tick
	Period        time.Duration
	ElectionTicks int
}

// Timeouts returns the length of n election timeouts.
func (c *Clock) Timeouts(n int) Tick { return Tick(n * c.ElectionTicks) }

// TicksIn returns the fewest ticks that last for d.
func (c *Clock) TicksIn(d time.Duration) Tick { return Tick((d + c.Period - 1) / c.Period) }

// Duration returns how long t ticks last.
func (c *Clock) Duration(t Tick) time.Duration { return time.Duration(t) * c.Period }
