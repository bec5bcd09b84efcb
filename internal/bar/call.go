package bar

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// Build identifies a node's program.
type Build uint64

// Call is what a bar applies to: an operation on a key, whatever its argument.
type Call struct {
	Space          base.SpaceID
	Operation, Key string
	// Timer is set if the operation is a timer's handler.
	Timer bool
	// Shard and Entry are set if the call is in a committed entry. It cannot be refused then, since other
	// replicas may have run it, so a bar parks the replica instead.
	Shard base.GroupID
	Entry base.Index
}

// CallOf returns the call that a suspect names.
func CallOf(s *pb.Suspect) Call {
	return Call{
		Space: base.SpaceID(s.GetSpace()), Operation: s.GetOperation(), Key: string(s.GetKey()), Timer: s.GetTimer(),
		Shard: base.GroupID(s.GetShard()), Entry: base.Index(s.GetEntry()),
	}
}

// Suspect returns the call as run by a build.
func (c Call) Suspect(build Build) *pb.Suspect {
	return &pb.Suspect{
		Space: uint64(c.Space), Operation: c.Operation, Key: []byte(c.Key), Timer: c.Timer,
		Shard: uint64(c.Shard), Entry: uint64(c.Entry), Build: uint64(build),
	}
}

// Handler names the call's handler in words.
func (c Call) Handler() string {
	if c.Timer {
		return "timer " + c.Operation
	}
	return "operation " + c.Operation
}

// String names the handler and the key. Only the key is in quotes, by which a log knows to withhold it.
func (c Call) String() string { return fmt.Sprintf("%s on key %.128q", c.Handler(), c.Key) }

// anyKey returns what the calls of one handler in one space have in common.
func (c Call) anyKey() Call { return Call{Space: c.Space, Operation: c.Operation, Timer: c.Timer} }

// suspect is a pb.Suspect that can be compared.
type suspect struct {
	Call
	build Build
}

func suspectOf(s *pb.Suspect) suspect { return suspect{CallOf(s), Build(s.GetBuild())} }
