package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// BuildVersion returns the highest version of a machine that a node's build can run, or zero if it lacks
// the machine. Every node has the controller's.
func BuildVersion(node *sharddpb.Node, machine string) base.Version {
	if machine != MachineName && !slices.Contains(node.GetMachines(), machine) {
		return 0
	}
	for _, m := range node.GetVersions() {
		if m.GetMachine() == machine {
			return base.Version(m.GetVersion())
		}
	}
	return base.FirstVersion
}

// InForce returns the version to which a machine's shards are held, or zero before its first use.
// It is recorded before any shard is raised, so no shard is above it.
func (l *Layout) InForce(machine string) base.Version {
	return base.Version(l.machines[machine].GetVersion())
}

// Runs reports whether a node can run a machine at the version in force.
func (l *Layout) Runs(node *sharddpb.Node, machine string) bool {
	return BuildVersion(node, machine) >= max(l.InForce(machine), base.FirstVersion)
}

// Runnable returns the machines that a node runs.
func (l *Layout) Runnable(node *sharddpb.Node) []string {
	return slices.DeleteFunc(slices.Clone(node.GetMachines()), func(machine string) bool { return !l.Runs(node, machine) })
}

// Builds returns the lowest and the highest version among the nodes that have a machine, or zeros.
func (l *Layout) Builds(machine string) (lowest, highest base.Version) {
	for _, node := range l.Members {
		if v := BuildVersion(node, machine); v != 0 {
			lowest, highest = min(cmp.Or(lowest, v), v), max(highest, v)
		}
	}
	return lowest, highest
}

// ShardsOf returns the shards that a machine's version governs. The controller's governs them all.
func (l *Layout) ShardsOf(machine string) (shards []*Shard) {
	if machine == MachineName {
		return slices.Collect(l.AllShards())
	}
	for _, in := range l.UserSpaces() {
		if in.Machine == machine {
			shards = slices.AppendSeq(shards, in.From(""))
		}
	}
	return shards
}

// PutInForce records a machine's version, which must not be lower than it was.
func (d *Draft) PutInForce(machine string, version base.Version) {
	if d.Layout.InForce(machine) != version && !slices.Contains(d.firstUsed, machine) {
		d.putMachine(&pb.MachineRow{Name: machine, Version: uint32(version)})
	}
}

// putMachine gives a machine's row its ID, and records it.
func (d *Draft) putMachine(row *pb.MachineRow) {
	old := d.Layout.machines[row.GetName()]
	if old == nil {
		d.firstUsed = append(d.firstUsed, row.GetName())
	}
	row.Id = cmp.Or(old.GetId(), uint64(len(d.Layout.machines)+len(d.firstUsed)))
	d.Put(&pb.Row{Kind: &pb.Row_Machine{Machine: row}})
}

// FirstVersion returns the version in force for a new space, whose data needs at least the given
// one. A machine's first space fixes it at the highest that all the machine's nodes can run.
func (l *Layout) FirstVersion(machine string, needed base.Version) (base.Version, *refusal.Error) {
	lowest, _ := l.Builds(machine)
	version := cmp.Or(l.InForce(machine), lowest)
	if version < needed {
		return 0, refusal.New(refusal.Conflict, "the data needs version %d of machine %q, "+
			"and the cluster is at version %d; start every node with a newer build, and run \"shardctl upgrade %[2]s\"",
			needed, machine, version)
	}
	return version, nil
}

// BuildsText says what nodes have of a machine.
func BuildsText(nodes []*sharddpb.Node, machine string) string {
	var parts []string
	for _, node := range nodes {
		if v := BuildVersion(node, machine); v == 0 {
			parts = append(parts, node.GetName()+" lacks it")
		} else {
			parts = append(parts, fmt.Sprintf("%s has version %d", node.GetName(), v))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

// IsFSM reports whether some node has a machine as an FSM.
func (l *Layout) IsFSM(machine string) bool {
	return slices.ContainsFunc(l.Members, func(node *sharddpb.Node) bool { return slices.Contains(node.GetFsms(), machine) })
}
