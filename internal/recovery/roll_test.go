package recovery

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// silence is a network on which no other node answers.
type silence struct{ Nodes }

func (silence) Survey([]*sharddpb.Node) ([]*pb.Inventory, error) { return nil, nil }

func TestDisplacedNodeThatHoldsAReplicaMustBeNamed(t *testing.T) {
	l := &layout{
		counters: &pb.CountersRow{Space: 2, Shard: 2},
		nodes:    map[base.NodeID]*pb.NodeRow{3: {Node: node(3), Retired: true}, 4: {Node: node(4), Retired: true}},
	}
	n1 := survivor(1, held(2, 1, "-"))
	var err error
	if n1.Heard, err = l.encode(nil); err != nil {
		t.Fatal(err)
	}
	r, err := callRoll(n1, silence{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := r.check([]string{"n2"}, nil); err == nil || !strings.Contains(err.Error(), "cannot be reached: n3.") {
		t.Errorf("with n3 left out, the error is %v", err)
	}
	if _, err := r.check([]string{"n2", "n3"}, nil); err != nil {
		t.Errorf("n4 holds nothing and need not be named, but the error is %v", err)
	}
}
