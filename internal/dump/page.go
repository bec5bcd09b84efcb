package dump

import (
	"bytes"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/fieldjson"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// A page ends at fullPageBytes, or once it has looked at maxPageKeys, few of which a prefix may match.
	fullPageBytes = 1 << 20
	maxPageKeys   = 1 << 16
	// fullLineBytes is the size at which a key goes on in another line, so that one command can import each.
	fullLineBytes = 4 << 20
)

// Page reads one page of a shard's view. An error is a storage fault.
func Page(view *statedb.Export, m *definition.Machine, request *sharddpb.ReadExportRequest) (*sharddpb.ReadExportResponse, error) {
	shard, prefix := wire.DescriptorOf(view.State().GetShard()), string(request.GetPrefix())
	span, from := shard.Span, request.GetFrom()
	span.Start = max(span.Start, base.Position(from.GetPosition()))
	if wanted := machine.Prefix(prefix); !shard.Space.Hashed {
		span.Start = max(span.Start, base.Position(wanted.Start))
		if end := base.Position(wanted.End); end != "" && (span.End == "" || end < span.End) {
			span.End = end
		}
	}
	p := &pager{machine: m, keys: readKeys(view, span, string(from.GetField())), committed: vouchers{}}
	for _, voucher := range request.GetCommitted() {
		p.committed[string(voucher)] = true
	}
	var err error
	for seen := 0; err == nil && p.page.Next == nil; seen++ {
		position, more := p.keys.first()
		if !more {
			break
		}
		switch key := shard.Space.Key(position); {
		case seen == maxPageKeys || len(p.page.Lines) >= fullPageBytes:
			p.page.Next = &sharddpb.ExportPlace{Position: []byte(position)}
		case !strings.HasPrefix(key, prefix):
			p.keys.skip(position)
		case string(position) == string(from.GetPosition()):
			err = p.addKey(position, key, string(from.GetField()))
		default:
			err = p.addKey(position, key, "")
		}
	}
	return &p.page, errors.Join(err, p.keys.close())
}

// pager makes one page.
type pager struct {
	machine   *definition.Machine
	keys      *keyReader
	committed vouchers
	page      sharddpb.ReadExportResponse
}

// addKey adds a line with a key's fields from a name on. If they do not all fit, that ends the page.
func (p *pager) addKey(position base.Position, key, from string) error {
	state, err := p.keys.settle(position, p.committed)
	if err != nil {
		return err
	}
	start := len(p.page.Lines)
	object := fieldjson.Begin(append(appendKey(p.page.Lines, key), `,"fields":`...), p.machine)
	count, storedBytes := 0, 0
	for name, value := range p.keys.fieldsAt(position, from, state) {
		storedBytes += len(name) + len(value)
		if count > 0 && max(storedBytes, object.Len()-start+len(value)) > fullLineBytes {
			p.page.Next, state.timers = &sharddpb.ExportPlace{Position: []byte(position), Field: []byte(name)}, nil
			break
		}
		object.Add(name, value)
		count++
	}
	if count == 0 && len(state.timers) == 0 {
		return nil
	}
	line, known := p.appendTimers(object.End(), state.timers)
	if from != "" {
		line = append(line, `,"continues":true`...)
	} else {
		p.page.Keys++
	}
	if object.Unknown() || !known {
		line = append(line, `,"unknown":true`...)
	}
	p.page.Lines = append(line, "}\n"...)
	return nil
}

func appendKey(dst []byte, key string) []byte {
	if !utf8.ValidString(key) {
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"key_base64":"`...), []byte(key)), '"')
	}
	dst, _ = jsontext.AppendQuote(append(dst, `{"key":`...), key) // It is UTF-8.
	return dst
}

// appendTimers also reports whether this build has a handler for each.
func (p *pager) appendTimers(dst []byte, timers map[string]base.Time) (_ []byte, known bool) {
	if len(timers) == 0 {
		return dst, true
	}
	dst, known = append(dst, `,"timers":{`...), true
	for _, name := range slices.Sorted(maps.Keys(timers)) {
		dst, _ = jsontext.AppendQuote(dst, name) // A timer's name is ASCII.
		dst = append(timers[name].Std().UTC().AppendFormat(append(dst, `:"`...), time.RFC3339Nano), `",`...)
		known = known && p.machine.Timer(name) != nil
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), '}'), known
}
