package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
)

// writeLog is every write that has been committed in a delta of the main space, whether or not the space keeps changes.
type writeLog struct {
	ofKey map[string][]write
	// earliest and latest are the times that its shards have had.
	earliest, latest base.Time
}

type write struct {
	revision uint64
	deleted  bool
	// did is the rest of what a reader must be given.
	did string
}

func describeWrite(operation string, cleared bool, fields []machine.ChangedField) string {
	text := fmt.Sprintf("%s cleared=%t", operation, cleared)
	for _, f := range fields {
		text += fmt.Sprintf(" %q=%q/%t", f.Name, f.Value, f.Value != nil)
	}
	return text
}

// note adds the writes of a delta that is applied for the first time, by a shard whose time was now.
func (ws *writeLog) note(data []byte, now base.Time) error {
	delta, err := wire.ReadDelta(data)
	if ws.ofKey == nil {
		ws.ofKey, ws.earliest = map[string][]write{}, now
	}
	ws.earliest, ws.latest = min(ws.earliest, now), max(ws.latest, now, delta.Stamp)
	var fields []machine.ChangedField
	for e, revision := new(wire.Effect), delta.Revision; err == nil && delta.Next(e); {
		switch e.Kind {
		case wire.SetField, wire.DeleteField:
			fields = append(fields, machine.ChangedField{Name: string(e.Name), Value: e.Value})
		case wire.TakeRevision:
			revision++
		case wire.WriteKey:
			revision++
			did := describeWrite(string(e.Operation), e.Cleared || e.Emptied, fields)
			ws.ofKey[string(e.Key)] = append(ws.ofKey[string(e.Key)], write{uint64(cmp.Or(e.Revision, revision)), e.Emptied, did})
			fields = nil
		}
	}
	return err
}

// deletedSince reports whether a key has been absent after that many writes, or after a later one.
func (ws *writeLog) deletedSince(key string, count int) bool {
	return slices.ContainsFunc(ws.ofKey[key][count-1:], func(w write) bool { return w.deleted })
}

// counts returns how many writes each key has had.
func (ws *writeLog) counts() map[string]int {
	counts := map[string]int{}
	for key, all := range ws.ofKey { // unordered: it fills a map
		counts[key] = len(all)
	}
	return counts
}
