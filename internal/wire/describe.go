package wire

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	sharddpb "github.com/shardd/shardd/proto"
)

// describedCalls is how many of an entry's commands its summary names.
const describedCalls = 3

// Describe says what an entry holds, in one line for an operator.
func Describe(entry raft.Entry, names map[base.NodeID]string) *sharddpb.LogEntry {
	described := &sharddpb.LogEntry{Index: uint64(entry.Index), Term: uint64(entry.Term), Kind: "unknown"}
	var structural pb.Structural
	switch {
	case entry.Kind == raft.EntryNoop:
		described.Kind, described.Summary = "noop", "a new leader"
	case entry.Kind == raft.EntryCommands && IsDelta(entry.Data):
		described.Kind, described.Summary = "commands", describeDelta(entry.Data)
	case entry.Kind == raft.EntryCommands:
		described.Kind, described.Summary = "commands", describeCommands(entry.Data)
	case entry.Kind == raft.EntryConfig:
		described.Kind, described.Summary = "config", describeConfig(*entry.Config, names)
	case structural.UnmarshalVT(entry.Data) != nil:
	case structural.GetSplit() != nil:
		split := structural.GetSplit()
		described.Kind, described.Summary = "split", fmt.Sprintf("shard %d starts at %.64q", split.GetRight(), split.GetAt())
	case structural.GetMerge() != nil:
		step := structural.GetMerge()
		described.Kind, described.Summary = "merge", fmt.Sprintf("%s: shard %d absorbing shard %d, operation %d",
			strings.ToLower(strings.TrimPrefix(step.GetStep().String(), "STEP_")),
			step.GetMerge().GetLeft().GetShard(), step.GetMerge().GetRight().GetShard(), step.GetMerge().GetAttempt())
	case structural.GetLoad() != nil:
		load := structural.GetLoad()
		described.Kind, described.Summary = "restore", fmt.Sprintf("load %d of a backup (%d bytes)", load.GetSequence(), len(load.GetBatch()))
	case structural.GetOpen() != nil:
		described.Kind, described.Summary = "restore", "the shard opens"
	case structural.GetUpgrade().GetFormat() != 0:
		described.Kind, described.Summary = "upgrade", fmt.Sprintf("cluster version %d starts here", structural.GetUpgrade().GetFormat())
	case structural.GetUpgrade() != nil:
		described.Kind, described.Summary = "upgrade", fmt.Sprintf("version %d starts here", structural.GetUpgrade().GetVersion())
	case structural.GetSchema() != nil:
		described.Kind = "schema"
		described.Summary = fmt.Sprintf("how the leader's build of version %d stores its values", structural.GetSchema().GetVersion())
	case structural.GetVerdict() != nil:
		described.Kind, described.Summary = "verdict", describeVerdict(structural.GetVerdict())
	case structural.GetHold() != nil:
		described.Kind, described.Summary = "backup", "the shard is read here, and stands still"
	case structural.GetRelease().GetLapsed():
		described.Kind, described.Summary = "backup", "the shard gives up waiting, and goes on"
	case structural.GetRelease() != nil:
		described.Kind, described.Summary = "backup", "the shard goes on"
	case structural.GetSeal() != nil:
		described.Kind, described.Summary = "seal", "the space is about to be dropped, and commits no more transactions"
	case structural.GetPin() != nil:
		described.Kind, described.Summary = "verify", "replicas are compared here, or read for a backup"
	}
	return described
}

func describeCommands(data []byte) string {
	commands, err := DecodeCommands(data)
	if err != nil {
		return err.Error()
	}
	var parts []string
	var call Call
	count := 0
	for _, packed := range commands.Sections {
		for section := ReadSection(packed); section.Next(&call); count++ {
			if count < describedCalls {
				name := strings.Trim(strconv.Quote(string(call.Operation)), `"`)
				parts = append(parts, fmt.Sprintf("%s %.64q (%d bytes)", name, call.Key, len(call.Argument)))
			}
		}
	}
	if count > describedCalls {
		parts = append(parts, fmt.Sprintf("and %d more", count-describedCalls))
	}
	return cmp.Or(strings.Join(parts, ", "), "a read through the log")
}

func describeDelta(data []byte) string {
	delta, err := ReadDelta(data)
	if err != nil {
		return err.Error()
	}
	var parts []string
	var effect Effect
	writes, replies, bytes, betweenKeys := 0, 0, 0, false
	for delta.Next(&effect) {
		switch effect.Kind {
		case PutKeyRecord, AddKeyRecord:
			betweenKeys = betweenKeys || effect.Record != Timer && effect.Record != IdempotencyRecord
		case SetField:
			bytes += len(effect.Value)
		case AddReply:
			replies++
		case WriteKey:
			if writes < describedCalls && effect.Emptied {
				parts = append(parts, fmt.Sprintf("delete %.64q", effect.Key))
			} else if writes < describedCalls {
				parts = append(parts, fmt.Sprintf("write %.64q (%d bytes)", effect.Key, bytes))
			}
			writes, bytes = writes+1, 0
		default:
		}
	}
	if writes > describedCalls {
		parts = append(parts, fmt.Sprintf("and %d more", writes-describedCalls))
	}
	if writes == 0 && betweenKeys {
		return "steps of messages or transactions"
	}
	if writes == 0 && replies > 0 {
		return "commands that wrote nothing"
	}
	return cmp.Or(strings.Join(parts, ", "), "a read through the log")
}

func describeConfig(config base.Config, names map[base.NodeID]string) string {
	var parts []string
	add := func(role string, members []base.Member) {
		if len(members) > 0 {
			nodes := convert(members, func(m base.Member) string { return cmp.Or(names[m.Node], fmt.Sprint(m.Node)) })
			parts = append(parts, role+" "+strings.Join(nodes, ","))
		}
	}
	add("voters", config.Voters)
	add("outgoing", config.Outgoing)
	add("learners", config.Learners)
	return strings.Join(parts, "; ")
}
