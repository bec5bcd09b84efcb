package base

import "time"

// Time is wall-clock time in microseconds since the Unix epoch.
type Time int64

// TimeOf converts a wall-clock reading.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// Std returns t in UTC, so that it prints the same on every replica.
func (t Time) Std() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }
