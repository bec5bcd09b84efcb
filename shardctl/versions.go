package shardctl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// buildVersion returns the highest version of a machine that a node's build can run, or zero if it lacks
// the machine. Every node has the controller's.
func buildVersion(node *sharddpb.Node, machine string) base.Version {
	if machine != machineName && !slices.Contains(node.GetMachines(), machine) {
		return 0
	}
	for _, m := range node.GetVersions() {
		if m.GetMachine() == machine {
			return base.Version(m.GetVersion())
		}
	}
	return base.FirstVersion
}

// inForce returns the version to which a machine's shards are held, or zero before its first use.
// It is recorded before any shard is raised, so no shard is above it.
func (l *layout) inForce(machine string) base.Version {
	return base.Version(l.machines[machine].GetVersion())
}

// runs reports whether a node can run a machine at the version in force.
func (l *layout) runs(node *sharddpb.Node, machine string) bool {
	return buildVersion(node, machine) >= max(l.inForce(machine), base.FirstVersion)
}

// runnable returns the machines that a node runs.
func (l *layout) runnable(node *sharddpb.Node) []string {
	return slices.DeleteFunc(slices.Clone(node.GetMachines()), func(machine string) bool { return !l.runs(node, machine) })
}

// builds returns the lowest and the highest version among the nodes that have a machine, or zeros.
func (l *layout) builds(machine string) (lowest, highest base.Version) {
	for _, node := range l.members {
		if v := buildVersion(node, machine); v != 0 {
			lowest, highest = min(cmp.Or(lowest, v), v), max(highest, v)
		}
	}
	return lowest, highest
}

// shardsOf returns the shards that a machine's version governs. The controller's governs them all.
func (l *layout) shardsOf(machine string) (shards []*shard) {
	if machine == machineName {
		return slices.Collect(l.allShards())
	}
	for _, in := range l.userSpaces() {
		if in.Machine == machine {
			shards = slices.AppendSeq(shards, in.from(""))
		}
	}
	return shards
}

// putInForce records a machine's version, which must not be lower than it was.
func (d *draft) putInForce(machine string, version base.Version) {
	if d.layout.inForce(machine) != version && !slices.Contains(d.firstUsed, machine) {
		d.putMachine(&pb.MachineRow{Name: machine, Version: uint32(version)})
	}
}

// putMachine gives a machine's row its ID, and records it.
func (d *draft) putMachine(row *pb.MachineRow) {
	old := d.layout.machines[row.GetName()]
	if old == nil {
		d.firstUsed = append(d.firstUsed, row.GetName())
	}
	row.Id = cmp.Or(old.GetId(), uint64(len(d.layout.machines)+len(d.firstUsed)))
	d.put(&pb.Row{Kind: &pb.Row_Machine{Machine: row}})
}

// firstVersion returns the version in force for a new space, whose data needs at least the given
// one. A machine's first space fixes it at the highest that all the machine's nodes can run.
func (l *layout) firstVersion(machine string, needed base.Version) (base.Version, *refusal.Error) {
	lowest, _ := l.builds(machine)
	version := cmp.Or(l.inForce(machine), lowest)
	if version < needed {
		return 0, refusal.New(refusal.Conflict, "the data needs version %d of machine %q, and the cluster is at version %d; start every node with a newer build, and run \"shardctl upgrade %[2]s\"",
			needed, machine, version)
	}
	return version, nil
}

// buildsText says what nodes have of a machine.
func buildsText(nodes []*sharddpb.Node, machine string) string {
	var parts []string
	for _, node := range nodes {
		if v := buildVersion(node, machine); v == 0 {
			parts = append(parts, node.GetName()+" lacks it")
		} else {
			parts = append(parts, fmt.Sprintf("%s has version %d", node.GetName(), v))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

// ListMachines lists the machines that a node has or a space uses, by name.
func (r *reporter) ListMachines() *sharddpb.ListMachinesResponse {
	l, byName := r.layout, map[string]*sharddpb.MachineStatus{}
	status := func(machine string) *sharddpb.MachineStatus {
		if byName[machine] == nil {
			byName[machine] = &sharddpb.MachineStatus{Name: machine, Version: uint32(l.inForce(machine))}
		}
		return byName[machine]
	}
	for _, node := range slices.SortedFunc(slices.Values(l.members), func(a, b *sharddpb.Node) int { return cmp.Compare(a.GetName(), b.GetName()) }) {
		for _, machine := range node.GetMachines() {
			m := status(machine)
			m.Builds = append(m.Builds, &sharddpb.MachineStatus_Build{Node: node.GetName(), Version: uint32(buildVersion(node, machine))})
		}
	}
	for _, in := range l.userSpaces() {
		m := status(in.Machine)
		m.Spaces, m.Shards = append(m.Spaces, in.Name), m.GetShards()+uint32(in.shardCount())
		for s := range in.from("") {
			if report := r.view.reportOf(s); report != nil && report.GetVersion() < m.GetVersion() {
				m.ShardsBehind++
			}
		}
	}
	list := &sharddpb.ListMachinesResponse{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		list.Machines = append(list.Machines, byName[name])
	}
	return list
}

// isFSM reports whether some node has a machine as an FSM.
func (l *layout) isFSM(machine string) bool {
	return slices.ContainsFunc(l.members, func(node *sharddpb.Node) bool { return slices.Contains(node.GetFsms(), machine) })
}
