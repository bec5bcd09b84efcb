package shardctl

import (
	"errors"
	"fmt"
	"iter"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// pageBytes is the size at which a page of changes takes no more rows. It keeps a page far below
// the limit on a query's result, and short enough not to hold up the appends that share its lane.
const pageBytes = 512 << 10

type table uint8

const (
	counterTable table = iota
	nodeTable
	spaceTable
	shardTable
	operationTable
	balancerTable
	machineTable
)

type rowKey struct {
	table table
	id    uint64
}

// row is a row in both its forms. Neither changes once it is made.
type row struct {
	*pb.Row
	key     rowKey
	encoded []byte
}

func decodeRow(encoded []byte) (row, error) {
	r := row{Row: &pb.Row{}, encoded: encoded}
	if err := r.UnmarshalVT(encoded); err != nil {
		return row{}, err
	}
	switch kind := r.GetKind().(type) {
	case *pb.Row_Counters:
		r.key = rowKey{table: counterTable}
	case *pb.Row_Node:
		r.key = rowKey{nodeTable, kind.Node.GetNode().GetId()}
	case *pb.Row_Space:
		r.key = rowKey{spaceTable, kind.Space.GetSpace().GetId()}
	case *pb.Row_Shard:
		r.key = rowKey{shardTable, kind.Shard.GetId()}
	case *pb.Row_Operation:
		r.key = rowKey{operationTable, kind.Operation.GetSlot()}
	case *pb.Row_Balancer:
		r.key = rowKey{table: balancerTable}
	case *pb.Row_Machine:
		r.key = rowKey{machineTable, kind.Machine.GetId()}
	default:
		return row{}, errors.New("this build does not know its kind")
	}
	return r, nil
}

func shardRow(d base.Descriptor, m marks) *pb.Row {
	return &pb.Row{Kind: &pb.Row_Shard{Shard: &pb.ShardRow{
		Id:         uint64(d.Group),
		Space:      uint64(d.Space.ID),
		Start:      []byte(d.Span.Start),
		End:        []byte(d.Span.End),
		Epoch:      uint64(d.Epoch),
		Config:     wire.ConfigProto(d.Config),
		Pinned:     m.pinned,
		FixedStart: m.fixedStart,
		Merged:     m.merged,
		Generation: uint64(d.Generation),
	}}}
}

func spaceRow(s *pb.SpaceRow) *pb.Row { return &pb.Row{Kind: &pb.Row_Space{Space: s}} }

func nodeRow(n *pb.NodeRow) *pb.Row { return &pb.Row{Kind: &pb.Row_Node{Node: n}} }

func operationRow(op *pb.OperationRow) *pb.Row {
	return &pb.Row{Kind: &pb.Row_Operation{Operation: op}}
}

// page returns the first page of rows, which are those after since in a layout at version latest.
func page(since, latest uint64, rows iter.Seq2[uint64, []byte]) *pb.LayoutChanges {
	changes := &pb.LayoutChanges{Since: since, Version: latest, Latest: latest}
	size := 0
	for version, encoded := range rows {
		changes.Rows = append(changes.Rows, encoded)
		size += len(encoded)
		if size >= pageBytes {
			changes.Version = version
			break
		}
	}
	return changes
}

// encode marshals a message that was built here, which cannot fail.
func encode(m interface{ MarshalVT() ([]byte, error) }) []byte {
	encoded, err := m.MarshalVT()
	if err != nil {
		panic(fmt.Sprintf("shardctl: encoding %T: %v", m, err))
	}
	return encoded
}
