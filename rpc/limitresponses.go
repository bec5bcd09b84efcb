package rpc

import (
	"fmt"
	"slices"

	sharddpb "github.com/shardd/shardd/proto"
)

// The methods in this file take out of a response what is about spaces that the certificate lacks.

func (c limitedCall) lacks(space string) bool { return c.holder.RoleIn(space) < c.needs }

// trimStatus leaves the verdicts and the counts. Problems and notes are prose, which may name any space and its keys.
func (c limitedCall) trimStatus(status *sharddpb.StatusResponse) {
	status.Notes = nil
	if len(status.GetProblems()) > 0 {
		status.Problems = []string{fmt.Sprintf("the cluster has problems, which certificate %.64q does not see, since it is limited to some spaces", c.holder.Name)}
	}
}

func (c limitedCall) trimSpaces(list *sharddpb.ListSpacesResponse) {
	list.Spaces = slices.DeleteFunc(list.Spaces, func(s *sharddpb.SpaceStatus) bool { return c.lacks(s.GetSpace().GetName()) })
}

func (c limitedCall) trimShards(list *sharddpb.ListShardsResponse) {
	list.Shards = slices.DeleteFunc(list.Shards, func(s *sharddpb.ShardStatus) bool { return c.lacks(s.GetSpace().GetName()) })
}

func (c limitedCall) trimBlueprints(list *sharddpb.ListBlueprintsResponse) {
	list.Blueprints = slices.DeleteFunc(list.Blueprints, func(b *sharddpb.Blueprint) bool { return c.lacks(b.GetSpace().GetName()) })
}

func (c limitedCall) trimMachines(list *sharddpb.ListMachinesResponse) {
	for _, machine := range list.GetMachines() {
		machine.Spaces = slices.DeleteFunc(machine.Spaces, c.lacks)
	}
}

// trimOperations also takes out restores, each of which may make several spaces and describes them all.
func (c limitedCall) trimOperations(list *sharddpb.ListOperationsResponse) {
	list.Operations = slices.DeleteFunc(list.Operations, func(op *sharddpb.Operation) bool {
		return c.lacks(op.GetSpace()) || op.GetKind() == "restore"
	})
	// What an operation waits for, or has failed on, may be another space.
	for _, op := range list.GetOperations() {
		op.Step = ""
		if op.GetError() != "" {
			op.Error = fmt.Sprintf("certificate %.64q does not see why, since it is limited to some spaces", c.holder.Name)
		}
	}
}

func (c limitedCall) trimBars(list *sharddpb.ListBarsResponse) {
	list.Bars = slices.DeleteFunc(list.Bars, func(b *sharddpb.Bar) bool { return c.lacks(b.GetSpace()) })
}

// trimMessages needs both ends of a message, since it shows a key of each.
func (c limitedCall) trimMessages(list *sharddpb.ListMessagesResponse) {
	list.Messages = slices.DeleteFunc(list.Messages, func(m *sharddpb.StuckMessage) bool {
		return c.lacks(m.GetFromSpace()) || c.lacks(m.GetToSpace())
	})
}

// trimInspection leaves it known that the key has sent a message to another space, but not where to, or what was said there.
func (c limitedCall) trimInspection(found *sharddpb.InspectResponse) {
	for _, m := range found.GetOutbox() {
		if c.lacks(m.GetToSpace()) {
			m.ToSpace, m.ToKey, m.Why = "", nil, ""
		}
	}
}
