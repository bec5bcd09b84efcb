package pebbledb

import (
	"context"
	"fmt"
	"log/slog"
)

// logger passes Pebble's messages on.
type logger struct {
	log   *slog.Logger
	dir   string
	fault *fault
}

func (l logger) print(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.log.Enabled(ctx, level) {
		l.log.Log(ctx, level, "pebble", "dir", l.dir, "says", fmt.Sprintf(format, args...))
	}
}

func (l logger) Infof(format string, args ...any) { l.print(slog.LevelDebug, format, args) }

// Errorf is quiet after a failure, whose consequences would drown it.
func (l logger) Errorf(format string, args ...any) {
	if l.fault.get() == nil {
		l.print(slog.LevelWarn, format, args)
	}
}

// Fatalf must not return. Disk errors and corrupt tables do not come here, so what does is a broken
// invariant.
func (l logger) Fatalf(format string, args ...any) {
	err := fmt.Errorf("the storage engine cannot go on in %q: %s; start the node again and, if this repeats, %s",
		l.dir, fmt.Sprintf(format, args...), StartEmpty)
	l.fault.set(err)
	l.log.Error("storage failed", "error", err)
	panic(err)
}
