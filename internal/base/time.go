package base

import "time"

// Time is wall-clock time in microseconds since the Unix epoch.
type Time int64

// MaxStandstill is how far a shard's time may be ahead of its leader's clock, and still just wait for
// that clock. Nodes' clocks commonly differ by less. Past it, the shard counts as ahead.
const MaxStandstill = 2 * time.Second

// TimeOf converts a wall-clock reading.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// Std returns t in UTC, so that it prints the same on every replica.
func (t Time) Std() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return t.Std().Sub(u.Std()) }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }
