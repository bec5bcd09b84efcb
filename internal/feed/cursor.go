package feed

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// A cursor's text is, in base64 for URLs:
//
//	cursor = version[1] ask checksum[4]
//
// The ask is a ChangesAsk with its keys, history and spans. To save space, only the first span has its start, and each
// revision is XORed with the one before. The checksum is a CRC-32 of the rest.
const (
	cursorVersion = 1
	checksumBytes = 4
)

// place is how far a reader has got. A copy costs little, however many spans it has.
type place struct {
	keys    base.Span
	history wire.History
	spans   *btree.BTreeG[wire.Progress]
}

func newPlace(keys base.Span) place {
	const degree = 8
	return place{keys: keys, spans: btree.NewG(degree, func(a, b wire.Progress) bool { return a.Start < b.Start })}
}

// replace puts spans in the place of others that cover the same positions.
func (p place) replace(old, spans []wire.Progress) {
	for _, s := range old {
		p.spans.Delete(s)
	}
	for _, s := range spans {
		p.spans.ReplaceOrInsert(s)
	}
}

// frozen returns a function that gives the place as it is now, and that any goroutine may call.
func (p place) frozen() func() machine.Cursor {
	p.spans = p.spans.Clone()
	return p.cursor
}

func (p place) cursor() machine.Cursor {
	var merged []wire.Progress
	for s := range p.spans.Ascend {
		merged = wire.AppendProgress(merged, s)
	}
	ask := p.ask(merged)
	for i := len(ask.Spans) - 1; i > 0; i-- {
		ask.Spans[i].Start = nil
		ask.Spans[i].Revision ^= ask.Spans[i-1].GetRevision()
	}
	data := append([]byte{cursorVersion}, wire.Encode(ask)...)
	return machine.Cursor(base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))))
}

func (p place) ask(spans []wire.Progress) *sharddpb.ChangesAsk {
	return &sharddpb.ChangesAsk{KeyStart: []byte(p.keys.Start), KeyEnd: []byte(p.keys.End), History: uint64(p.history), Spans: wire.ProgressProto(spans)}
}

// start is where a reader is told to begin.
type start struct {
	// from is one of the three names, or empty if the rest is from a cursor.
	from    machine.Cursor
	history wire.History
	spans   []wire.Progress
}

// parseStart reads what a reader of those keys was given.
func parseStart(from machine.Cursor, keys base.Span) (start, error) {
	text := strings.TrimSpace(string(from))
	switch name := machine.Cursor(strings.ToLower(text)); name {
	case machine.FromNow, machine.FromOldest, machine.FromSnapshot:
		return start{from: name}, nil
	case "":
		return start{}, refusal.New(refusal.Invalid, "say where the changes are to start: now, oldest, snapshot or a cursor")
	}
	malformed := refusal.New(refusal.Invalid, "%.40q is neither now, oldest, snapshot nor a whole cursor", text)
	data, err := base64.RawURLEncoding.DecodeString(text)
	end := len(data) - checksumBytes
	if err != nil || end < 1 || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return start{}, malformed
	}
	if data[0] != cursorVersion {
		return start{}, refusal.New(refusal.Invalid, "the cursor has version %d, and this build reads version %d", data[0], cursorVersion)
	}
	var ask sharddpb.ChangesAsk
	if ask.UnmarshalVT(data[1:end]) != nil || ask.GetHistory() == 0 {
		return start{}, malformed
	}
	for i := 1; i < len(ask.Spans); i++ {
		ask.Spans[i].Start = ask.Spans[i-1].GetEnd()
		ask.Spans[i].Revision ^= ask.Spans[i-1].GetRevision()
	}
	spans, err := wire.ProgressOf(ask.GetSpans())
	if err != nil {
		return start{}, malformed
	}
	if made := (base.Span{Start: base.Position(ask.GetKeyStart()), End: base.Position(ask.GetKeyEnd())}); made != keys {
		return start{}, refusal.New(refusal.Invalid, "the cursor was made for %s, and not for %s", describeKeys(made), describeKeys(keys))
	}
	return start{history: wire.History(ask.GetHistory()), spans: spans}, nil
}

func describeKeys(keys base.Span) string {
	start := string(keys.Start)
	switch (machine.Keys{Start: start, End: string(keys.End)}) {
	case machine.Keys{}:
		return "all keys"
	case machine.OnlyKey(start):
		return fmt.Sprintf("the key %q", start)
	case machine.Prefix(start):
		return fmt.Sprintf("the prefix %q", start)
	default:
		return fmt.Sprintf("the keys from %q to %q", start, keys.End)
	}
}
