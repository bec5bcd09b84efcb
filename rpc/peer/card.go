package peer

import (
	"encoding/binary"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// card is how a node described itself during one run of its process.
type card struct {
	node *sharddpb.Node
	boot uint64
}

func (c card) id() base.NodeID { return base.NodeID(c.node.GetId()) }

// maxCardBytes is memberlist's limit on a node's metadata. It panics at more.
const maxCardBytes = 512

// pack leaves out what does not fit, which the layout supplies. The ID, name and address always fit.
func (c card) pack() []byte {
	node := &sharddpb.Node{Id: c.node.GetId(), Name: c.node.GetName(), Address: c.node.GetAddress(), Zone: c.node.GetZone(), Machines: c.node.GetMachines()}
	const room = maxCardBytes - binary.MaxVarintLen64
	if node.SizeVT() > room {
		node.Machines = nil
	}
	if node.SizeVT() > room {
		node.Zone = ""
	}
	data, _ := node.MarshalVT() // Numbers and strings always encode.
	return append(binary.AppendUvarint(nil, c.boot), data...)
}

func unpackCard(data []byte) (card, bool) {
	boot, n := binary.Uvarint(data)
	node := new(sharddpb.Node)
	if n <= 0 || len(data) > maxCardBytes || node.UnmarshalVT(data[n:]) != nil || node.GetId() == 0 {
		return card{}, false
	}
	return card{node, boot}, true
}
