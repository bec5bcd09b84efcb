package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/observe"
)

// alone is the failure detector of node 1 when it hears no other.
type alone struct{}

func (alone) Live(id base.NodeID) bool { return id == 1 }
func (alone) Leaving(base.NodeID) bool { return false }

func TestANodeThatIsCutOffIsNeitherHealthyNorReady(t *testing.T) {
	nodes := []*sharddpb.Node{{Id: 1, Name: "n1"}, {Id: 2, Name: "n2"}, {Id: 3, Name: "n3"}}
	v := observe.NewView(observe.Config{Liveness: alone{}, Node: nodes[0]}, observe.Clock{Period: time.Second})
	v.Layout.Members = nodes
	r := NewReporter(v, nil)
	got := r.Status()
	if got.GetHealthy() || r.InTouch() || got.GetLiveNodes() != 1 {
		t.Errorf("in touch is %t, with status %v", r.InTouch(), got)
	}
	for _, want := range []string{"the controller has no leader", "n2 is not live", "n3 is not live"} {
		if !strings.Contains(strings.Join(got.GetProblems(), "\n"), want) {
			t.Errorf("%q lacks %q", got.GetProblems(), want)
		}
	}
}

func TestManyParkedReplicasDoNotHideAnOutage(t *testing.T) {
	var f findings
	for range 100 {
		f.parked.add("parked")
	}
	f.outages.add("outage")
	want := append(slices.Repeat([]string{"parked"}, maxParked), "outage", fmt.Sprintf("and %d more", 100-maxParked))
	if got := f.lines(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
