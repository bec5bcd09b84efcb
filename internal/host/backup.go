package host

import (
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/schema"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/snapshot"
)

// Export is a backup's read of one shard, from when it begins until its view is taken.
type Export struct {
	group base.GroupID
	entry raft.EntryID
	from  base.Position
}

// BeginExport starts to read the shard that holds a position, if this node leads it.
func (h *Host) BeginExport(space base.SpaceID, from base.Position) (Export, *refusal.Error) {
	if space == base.ControllerSpace || h.control.Dropped(space) {
		return Export{}, refusal.New(refusal.NotFound, "the space has been dropped, or is not a user's")
	}
	s := h.replicas.owner(space, from)
	if !s.serves() {
		return Export{}, refusal.New(refusal.WrongShard, "node %s holds no replica of the shard", h.env.Name)
	}
	entry, why := h.touch(s).BeginExport()
	return Export{s.Group(), entry, from}, why
}

// TakeExport hands over an export's view, which the caller must close. Busy means not yet.
func (h *Host) TakeExport(e Export) (*snapshot.Source, *refusal.Error) {
	s, why := h.present(e.group)
	if why != nil {
		return nil, why
	}
	return h.touch(s).TakeExport(e.entry, e.from)
}

// Load is a request to load that has been checked against its shard.
type Load struct {
	group base.GroupID
	load  group.EncodedLoad
}

// VetLoad checks a request for the shard that the controller names for it, whose span cannot change
// while it takes loads. Any goroutine may call it.
func VetLoad(restore shardctl.Restoring, request *sharddpb.LoadRequest) (Load, error) {
	shard := restore.Shard
	extent := &sharddpb.Extent{Start: []byte(shard.Span.Start), End: []byte(shard.Span.End), Revision: request.GetRevision(), Time: request.GetTime()}
	if err := wire.CheckBatch(request.GetBatch(), shard.Space, extent); err != nil {
		return Load{}, refusal.New(refusal.Invalid, "shard %d cannot take the load: %v", shard.Group, err)
	}
	if err := schema.Record(request.GetBatch().GetSchemas()).Validate(); err != nil {
		return Load{}, refusal.New(refusal.Invalid, "shard %d cannot take the load: %v", shard.Group, err)
	}
	request, err := rebase(request, restore)
	if err != nil {
		return Load{}, refusal.New(refusal.Invalid, "shard %d cannot take the load: %v", shard.Group, err)
	}
	batch, err := request.GetBatch().MarshalVT()
	if err != nil {
		return Load{}, err
	}
	load, err := group.EncodeLoad(&pb.Load{
		Sequence: request.GetSequence(), Batch: batch, Revision: request.GetRevision(), Time: request.GetTime(), Last: request.GetLast(),
		Schemas: request.GetBatch().GetSchemas(),
	})
	return Load{shard.Group, load}, err
}

// rebase returns a load that fits the restore. A backup that claims to come from the future is of a shard whose time
// was ahead, which is set back to when the restore began.
func rebase(request *sharddpb.LoadRequest, restore shardctl.Restoring) (*sharddpb.LoadRequest, error) {
	var r backup.Rebase
	if ahead := base.Time(request.GetTime()).Sub(restore.Began); ahead > base.MaxStandstill {
		r.Back = ahead
	}
	if !wire.BetweenKeys(request.GetBatch()) && r.Back == 0 {
		return request, nil
	}
	if wire.BetweenKeys(request.GetBatch()) {
		if restore.ClusterVersion < base.ClusterV2 {
			return nil, refusal.NeedsV2("a backup that holds messages or transactions")
		}
		if restore.Shard.Space.FSM {
			return nil, errors.New("it has messages or transactions, in which an FSM takes no part")
		}
		if len(request.GetFormerSpaces()) != len(restore.Spaces) {
			return nil, errors.New("it has messages or transactions, and does not say what their spaces were: use a newer shardctl")
		}
		r.Spaces = map[base.SpaceID]base.Space{}
		for i, former := range request.GetFormerSpaces() {
			r.Spaces[base.SpaceID(former)] = restore.Spaces[i]
		}
	}
	request = proto.CloneOf(request)
	request.Time -= r.Back.Microseconds()
	return request, r.Apply(request.GetBatch())
}

// Fill takes a load towards being stored, and returns nil once it is. Busy means to call again.
func (h *Host) Fill(l Load) *refusal.Error {
	s, why := h.present(l.group)
	if why != nil {
		return why
	}
	return h.touch(s).Fill(l.load)
}
