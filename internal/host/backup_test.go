package host

import (
	"reflect"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

func TestRestoreSetsBackATimeThatIsAhead(t *testing.T) {
	const began base.Time = 1_800_000_000_000_000
	shard := base.Descriptor{Group: 2, Space: base.Space{ID: 2}}
	request := func(at base.Time) *sharddpb.LoadRequest {
		keyRecord := func(left time.Duration) []*sharddpb.Batch_Annex {
			return []*sharddpb.Batch_Annex{{Key: []byte("k"), Name: []byte("n"), Time: int64(at.Add(left))}}
		}
		return &sharddpb.LoadRequest{Time: int64(at), Batch: &sharddpb.Batch{Timers: keyRecord(time.Minute), Memos: keyRecord(time.Hour)}}
	}
	load := func(at base.Time) Load {
		vetted, err := VetLoad(shardctl.Restoring{Shard: shard, Began: began}, request(at))
		if err != nil {
			t.Fatal(err)
		}
		return vetted
	}
	same := func(a, b Load) bool { return reflect.DeepEqual(a, b) }
	if !same(load(began.Add(365*24*time.Hour)), load(began)) {
		t.Error("a backup from a year ahead does not load as one from now does")
	}
	if same(load(began.Add(-time.Hour)), load(began)) {
		t.Error("the hour since a backup does not count towards its timers")
	}
}
