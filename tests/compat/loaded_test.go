package compat

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/wire"
)

// The trace of the fixtures' message.
const (
	traceID    = "0102030405060708090a0b0c0d0e0f10"
	traceState = "vendor=value"
)

// loaded returns the part of a set that has the marks of imports, and a delayed message with a trace context.
func (s set) loaded() set { return set(s.path("loaded")) }

func eachLoaded(t *testing.T, test func(*testing.T, set)) {
	eachSet(t, func(t *testing.T, set set) {
		if set == "testdata/1" {
			t.Skip("the first release has no imports and no traces")
		}
		test(t, set.loaded())
	})
}

// runImports runs the fixtures' two imports, and says what came of each. The first is known by its hash, and the second
// passes over a line.
func (s *server) runImports() (outcomes string) {
	for _, run := range []struct {
		bulk.Import
		lines string
	}{
		{bulk.Import{}, `{"key":"exported","fields":{"letters":["copied"]}}`},
		{bulk.Import{ID: "letters", Operation: "insert", KeepGoing: true}, `{"key":"box","arg":{"Text":"first"}}
{"key":"box","arg":{"Text":"passed over","Fragile":true}}
{"key":"box","arg":{"Text":"last"}}`},
	} {
		run.Space, run.Nodes = "here", s.Client().Ask
		tally := must(run.From(s.ctx, strings.NewReader(run.lines)))(s.t)
		outcomes += fmt.Sprintf("loaded %d, skipped %d, failed %d; ", tally.Loaded, tally.Skipped, tally.Failed)
	}
	return outcomes
}

func (s *server) wantImportsDone() {
	// The line that was passed over would now succeed, if it ran.
	must(openBox.Call(s.ctx, s.space("here"), "box", struct{}{}))(s.t)
	if got := s.runImports(); got != "loaded 0, skipped 1, failed 0; loaded 0, skipped 2, failed 1; " {
		s.t.Errorf("a format has changed: see docs/formats.md\nthe imports were run again, and %s", got)
	}
	s.wantLetters("here", "exported", "copied")
	s.wantLetters("here", "box", "first", "last")
}

func TestDataDirectoryRepeatsNoLineOfAnImport(t *testing.T) {
	eachLoaded(t, func(t *testing.T, set set) { start(t, postConfig(set.copy(t, "data")), later).wantImportsDone() })
}

func TestBackupRepeatsNoLineOfAnImport(t *testing.T) {
	eachLoaded(t, func(t *testing.T, set set) { restored(t, t.TempDir(), set.path("backup")).wantImportsDone() })
}

// A trace that is malformed is ignored, so a build that misread one would show it in no answer.
func TestDataDirectoryHasAMessageWithItsTrace(t *testing.T) {
	eachLoaded(t, func(t *testing.T, set set) {
		var message pb.Message
		withDisk(t, set.copy(t, "data"), func(d *disk.Disk, replicas []disk.Replica) {
			_, shard := holder(t, replicas, "here", "sender")
			check(t, d.State.KeyRecords(wire.DelayedMessage, shard.Space.ID, shard.Span, func(r statedb.KeyRecord) bool {
				check(t, message.UnmarshalVT(r.Value))
				return false
			}))
		})
		c, _ := wire.ReadMessageTrace(message.GetTrace())
		if c == nil || hex.EncodeToString(c.Trace[:]) != traceID || c.Flags != 1 || c.State != traceState {
			t.Errorf("a format has changed: see docs/formats.md\nthe message's trace is %+v", c)
		}
	})
}

func TestTraceContextsArePackedAsTheyWere(t *testing.T) {
	t.Parallel()
	current.wantText(t, "traces.txt", packedTraces())
}

// packedTraces returns the forms in which a context is sent: beside a parcel's calls, and in a message.
func packedTraces() string {
	c := tracecontext.Parse([]string{"00-" + traceID + "-00f067aa0ba902b7-01"}, []string{traceState})
	calls := wire.AppendCallTrace(wire.AppendCallTrace(nil, 0, c), 300, c)
	return fmt.Sprintf("calls %x\nmessage %x\n", calls, wire.MessageTrace(c, base.TimeOf(written)))
}
