package sim

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/event"
)

// trace is the record of a run: always as a hash, and in words if somebody wants to read it.
type trace struct {
	clock   *schedule
	digest  xxhash.Digest
	words   io.Writer
	reached map[event.Rare]int
}

// mix adds the time and some bytes to the hash.
func (t *trace) mix(data []byte) {
	var now [8]byte
	binary.LittleEndian.PutUint64(now[:], uint64(t.clock.now))
	_, _ = t.digest.Write(now[:]) // a Digest never fails
	_, _ = t.digest.Write(data)
}

// say adds a line in words. It is outside the hash, so that reading a run does not change it.
func (t *trace) say(format string, args ...any) {
	if t.words != nil {
		_, _ = fmt.Fprintf(t.words, "%10.6f  %s\n", t.clock.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// reach counts a path of interest.
func (t *trace) reach(path event.Rare) {
	t.reached[path]++
	t.mix([]byte(path))
}

// nodeLog is a node's slog.Handler. Each message counts as a path.
type nodeLog struct {
	trace *trace
	node  string
	attrs []slog.Attr
}

func (l nodeLog) Enabled(context.Context, slog.Level) bool { return true }
func (l nodeLog) WithGroup(string) slog.Handler            { return l }

func (l nodeLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	l.attrs = slices.Concat(l.attrs, attrs)
	return l
}

func (l nodeLog) Handle(_ context.Context, record slog.Record) error {
	l.trace.reach(event.Rare(record.Message))
	if l.trace.words != nil {
		attrs := slices.Clone(l.attrs)
		record.Attrs(func(a slog.Attr) bool {
			attrs = append(attrs, a)
			return true
		})
		l.trace.say("%s: %s %v", l.node, record.Message, attrs)
	}
	return nil
}
