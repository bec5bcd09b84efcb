package status

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/words"
)

// maxBarNotes bounds the bars that a status spells out.
const maxBarNotes = 5

// ListBars lists the bars that are in force, oldest first.
func (r *Reporter) ListBars() *sharddpb.ListBarsResponse {
	list := &sharddpb.ListBarsResponse{}
	for _, b := range r.view.Docket.Bars() {
		list.Bars = append(list.Bars, &sharddpb.Bar{
			Id: b.GetId(), Space: r.view.SpaceName(b.Call.Space), Operation: b.Call.Operation, Key: []byte(b.Call.Key),
			Timer: b.Call.Timer, Node: r.view.NodeName(base.NodeID(b.GetNode())), Cause: b.Cause(), Since: b.GetTime(),
			Until: b.GetUntil(), Shard: uint64(b.Call.Shard), Entry: uint64(b.Call.Entry), EveryKey: b.EveryKey,
		})
	}
	return list
}

// barNotes names the latest bars. They are no fault of the cluster, which serves all else.
func (r *Reporter) barNotes() (notes []string) {
	bars := r.view.Docket.Bars()
	earlier := max(0, len(bars)-maxBarNotes)
	for _, b := range bars[earlier:] {
		note := fmt.Sprintf("%v of space %q is barred, since %s", b.Call, r.view.SpaceName(b.Call.Space), b.Why)
		if b.EveryKey {
			note += ", and it has so many bars that it runs on no key"
		}
		notes = append(notes, note+"; mend the handler, and see \"shardctl barred\"")
	}
	if earlier > 0 {
		notes = append(notes, fmt.Sprintf("\"shardctl barred\" lists %s", words.Count(earlier, "earlier bar")))
	}
	return notes
}
