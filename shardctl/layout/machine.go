package layout

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// MachineName is also the name of the controller's space. No user's space starts with '_'.
	MachineName = "_controller"
	// layoutKey is the one key that holds the layout.
	layoutKey = "layout"

	// FirstEpoch is the epoch of a shard that no split or merge has made or changed.
	FirstEpoch base.Epoch = 1

	writeCommand = "write"
	changesQuery = "changes"
)

// Machine stores the layout as versioned rows. It decides nothing, so replicas of different builds
// agree whatever their leaders' policies are.
var Machine = machine.New(MachineName)

var (
	errOvertaken = machine.NewError(Machine, "the layout has changed")

	storedVersion = machine.NewValue[uint64](Machine, "version")
	// journal holds the latest form of each row, under its version.
	journal = machine.NewTable[uint64, []byte](Machine, "journal")
	// tables give the version of each row, by its ID.
	tables = [...]*machine.Table[uint64, uint64]{
		counterTable:   machine.NewTable[uint64, uint64](Machine, "counters"),
		nodeTable:      machine.NewTable[uint64, uint64](Machine, "nodes"),
		spaceTable:     machine.NewTable[uint64, uint64](Machine, "spaces"),
		shardTable:     machine.NewTable[uint64, uint64](Machine, "shards"),
		operationTable: machine.NewTable[uint64, uint64](Machine, "operations"),
		balancerTable:  machine.NewTable[uint64, uint64](Machine, "balancer"),
		machineTable:   machine.NewTable[uint64, uint64](Machine, "machines"),
		barTable:       machine.NewTable[uint64, uint64](Machine, "bars"),
	}

	_ = machine.NewCommand(Machine, writeCommand, writeRows)
	_ = machine.NewQuery(Machine, changesQuery, readChanges)
)

// writeRows stores the rows if the layout is still at the version that they follow.
func writeRows(tx *machine.Tx, changes *pb.LayoutChanges) (struct{}, error) {
	version := storedVersion.Get(tx)
	if changes.GetSince() != version {
		return struct{}{}, errOvertaken
	}
	for _, encoded := range changes.GetRows() {
		version++
		r, err := DecodeRow(encoded)
		if err != nil {
			return struct{}{}, fmt.Errorf("row %d: %t", version, err)
		}
		if r.GetVersion() != version {
			return struct{}{}, errors.New("rows are not numbered in order")
		}
		if old, ok := tables[r.key.table].Lookup(tx, r.key.id); ok {
			journal.Delete(tx, old)
		}
		tables[r.key.table].Set(tx, r.key.id, version)
		journal.Set(tx, version, encoded)
	}
	storedVersion.Set(tx, version)
	return struct{}{}, nil
}

func readChanges(v *machine.View, wanted *pb.LayoutWanted) (*pb.LayoutChanges, error) {
	since := wanted.GetSince()
	return page(since, storedVersion.Get(v), journal.AscendFrom(v, since+1)), nil
}

// ControllerSpace returns the space of the controller's own shard.
func ControllerSpace() base.Space {
	return base.Space{ID: base.ControllerSpace, Name: MachineName, Machine: MachineName}
}

// AskForChanges returns a section with the query for the page after a version. ChangesIn reads its receipt.
func AskForChanges(since uint64) []byte {
	section := wire.BeginSection(nil, base.ClientID{}, 0)
	return wire.AppendCall(section, 0, 0, changesQuery, layoutKey, encode(&pb.LayoutWanted{Since: since}))
}

// ChangesIn returns the page in the receipt of a query that AskForChanges made.
func ChangesIn(receipt *sharddpb.Receipt) (*pb.LayoutChanges, error) {
	if refused := receipt.GetRefusal(); refused != nil {
		return nil, fmt.Errorf("refused: %s", refused.GetMessage())
	}
	result, _, err := wire.NextResult(receipt.GetResults())
	if err != nil {
		return nil, err
	}
	if result.Status != wire.OK {
		return nil, fmt.Errorf("status %d: %q", result.Status, result.Value)
	}
	changes := &pb.LayoutChanges{}
	return changes, changes.UnmarshalVT(result.Value)
}

// AppendWrite adds to a section the command that stores changes.
func AppendWrite(section []byte, seq base.Seq, birth base.Time, changes *pb.LayoutChanges) []byte {
	return wire.AppendCall(section, seq, birth, writeCommand, layoutKey, encode(changes))
}

// FirstConfig returns the configuration of a new shard.
func FirstConfig(voters []base.NodeID) base.Config {
	config := base.Config{Index: base.InitialIndex, NextReplica: 1}
	for _, node := range voters {
		config.Voters = append(config.Voters, base.Member{Node: node, Replica: config.NextReplica})
		config.NextReplica++
	}
	return config
}
