package layout

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/words"
)

// The methods in this file find what a request names, or refuse it. A refusal that waiting would cure is Unavailable or
// Busy, which callers retry. Any other says what the operator must do.

// FindShard returns a shard that is not gone.
func (l *Layout) FindShard(group base.GroupID) (*Shard, *refusal.Error) {
	s := l.Shards[group]
	switch {
	case s == nil && group == base.ControllerGroup:
		return nil, refusal.New(refusal.Unavailable, "the controller is still starting; try again shortly")
	case s == nil:
		return nil, refusal.New(refusal.NotFound, "there is no shard %d; \"shardctl shards\" lists them", group)
	case s.Owner.Gone:
		return nil, refusal.New(refusal.NotFound, "shard %d was dropped with space %q", group, s.Space.Name)
	case s.Merged:
		return nil, refusal.New(refusal.NotFound, "shard %d was merged into its left neighbour; "+
			"\"shardctl shards %s\" lists those that remain", group, s.Space.Name)
	}
	return s, nil
}

// FindNode returns the member that has a name.
func (l *Layout) FindNode(name string) (*sharddpb.Node, *refusal.Error) {
	if node := l.Member(name); node != nil {
		return node, nil
	}
	return nil, refusal.New(refusal.NotFound, "there is no node %s; \"shardctl nodes\" lists them", words.Quote(name))
}

// FindSpace returns the space that users know by a name.
func (l *Layout) FindSpace(name string) (*Space, *refusal.Error) {
	if s := l.Named[name]; s != nil && s.Hidden() {
		return nil, l.WhyHidden(refusal.NotFound, s)
	} else if s != nil {
		return s, nil
	}
	return nil, refusal.New(refusal.NotFound, "there is no space %s; \"shardctl space list\" lists them", words.Quote(name))
}

// FindSpaces returns the space of that name or, if it is empty, all that users see.
func (l *Layout) FindSpaces(name string) ([]*Space, *refusal.Error) {
	if name == "" {
		return l.ShownSpaces(), nil
	}
	in, refused := l.FindSpace(name)
	return []*Space{in}, refused
}

// FindOperation returns an operation that is running or is still remembered.
func (l *Layout) FindOperation(id base.OpID) (Operation, *refusal.Error) {
	switch op := l.Operations.ByID[id]; {
	case op.Exists():
		return op, nil
	case id != 0 && id <= l.Counters.Operation:
		return op, refusal.New(refusal.NotFound, "operation %d has ended, and only the last %d are remembered",
			id, KeptOperations)
	default:
		return op, refusal.New(refusal.NotFound, "there is no operation %d; \"shardctl ops\" lists them", id)
	}
}

// CheckKey refuses a key that is too long. what names it in the message.
func CheckKey(what string, key []byte) *refusal.Error {
	if len(key) <= base.MaxKeyBytes {
		return nil
	}
	return refusal.New(refusal.Invalid, "%s has %d bytes, and the limit for a key is %d", what, len(key), base.MaxKeyBytes)
}

// WhyHidden returns the refusal of a request that names a space which is being restored.
func (l *Layout) WhyHidden(code refusal.Code, in *Space) *refusal.Error {
	return refusal.New(code, "space %q is being restored, and is not whole yet; wait for that, "+
		"or give it up with \"shardctl ops cancel %d\"", in.Name, l.Restoring(in).ID())
}
