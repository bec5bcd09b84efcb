package logs

import (
	"context"
	"log/slog"

	"github.com/shardd/shardd/internal/base"
)

// ShowPrivate returns a logger that writes users' data where logger would withhold it.
func ShowPrivate(logger *slog.Logger) *slog.Logger { return slog.New(showingHandler{logger.Handler()}) }

type showingHandler struct{ slog.Handler }

func (h showingHandler) Handle(ctx context.Context, record slog.Record) error {
	shown := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attr := range record.Attrs {
		switch text := attr.Value.Any().(type) {
		case base.Private:
			attr.Value = slog.StringValue(string(text))
		case base.PrivateQuotes:
			attr.Value = slog.StringValue(string(text))
		}
		shown.AddAttrs(attr)
	}
	return h.Handler.Handle(ctx, shown)
}

func (h showingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return showingHandler{h.Handler.WithAttrs(attrs)}
}

func (h showingHandler) WithGroup(name string) slog.Handler {
	return showingHandler{h.Handler.WithGroup(name)}
}
