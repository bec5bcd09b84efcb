package logs

import (
	"context"
	"log/slog"
	"time"
)

// Detach returns a logger that writes to destination through a new Queue, which the caller closes.
// Attributes are formatted later than they are logged, so what they point to must not change.
// The line that reports dropped ones has the attributes in about.
func Detach(destination *slog.Logger, about ...slog.Attr) (*slog.Logger, *Queue) {
	queue := NewQueue(func(dropped uint64) error {
		ctx := context.Background()
		if !destination.Enabled(ctx, slog.LevelWarn) {
			return nil
		}
		record := slog.NewRecord(time.Now(), slog.LevelWarn, "lines were dropped, because the log did not take them", 0)
		record.AddAttrs(about...)
		record.AddAttrs(slog.Uint64("lines", dropped))
		return destination.Handler().Handle(ctx, record)
	})
	return slog.New(queuedHandler{destination.Handler(), queue}), queue
}

type queuedHandler struct {
	slog.Handler
	queue *Queue
}

func (h queuedHandler) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	h.queue.put(func() error { return h.Handler.Handle(ctx, record) })
	return nil
}

func (h queuedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queuedHandler{h.Handler.WithAttrs(attrs), h.queue}
}

func (h queuedHandler) WithGroup(name string) slog.Handler {
	return queuedHandler{h.Handler.WithGroup(name), h.queue}
}
