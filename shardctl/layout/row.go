package layout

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
	barTable
)

type rowKey struct {
	table table
	id    uint64
}

// Row is a row in both its forms. Neither changes once it is made.
type Row struct {
	*pb.Row
	key     rowKey
	encoded []byte
}

// DecodeRow reads a stored row. It fails on a kind of row that this build does not know.
func DecodeRow(encoded []byte) (Row, error) {
	r := Row{Row: &pb.Row{}, encoded: encoded}
	if err := r.UnmarshalVT(encoded); err != nil {
		return Row{}, err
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
	case *pb.Row_Bar:
		r.key = rowKey{barTable, kind.Bar.GetSlot()}
	default:
		return Row{}, errors.New("this build does not know its kind")
	}
	return r, nil
}

// ShardRow returns the row that records a shard.
func ShardRow(d base.Descriptor, m Marks) *pb.Row {
	return &pb.Row{Kind: &pb.Row_Shard{Shard: &pb.ShardRow{
		Id:         uint64(d.Group),
		Space:      uint64(d.Space.ID),
		Start:      []byte(d.Span.Start),
		End:        []byte(d.Span.End),
		Epoch:      uint64(d.Epoch),
		Config:     wire.ConfigProto(d.Config),
		Pinned:     m.Pinned,
		FixedStart: m.FixedStart,
		Merged:     m.Merged,
		Generation: uint64(d.Generation),
	}}}
}

// SpaceRow returns the row that records a space.
func SpaceRow(s *pb.SpaceRow) *pb.Row { return &pb.Row{Kind: &pb.Row_Space{Space: s}} }

// NodeRow returns the row that records a node.
func NodeRow(n *pb.NodeRow) *pb.Row { return &pb.Row{Kind: &pb.Row_Node{Node: n}} }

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
