package rpc

import (
	"context"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/dump"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
	"github.com/shardd/shardd/snapshot"
)

// An export reads the views of a cut, as a backup does. No node remembers how far it has come, so any can serve each step.

func (s dataService) BeginExport(ctx context.Context, request *sharddpb.BeginExportRequest) (*sharddpb.CutResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	locating, cancel := context.WithTimeout(ctx, defaultCallTimeout)
	defer cancel()
	space, _, err := backend.keyedSpace(locating, request.GetSpace(), nil)
	if err != nil {
		return nil, err
	}
	if err := backend.requireV2(ctx, "an export"); err != nil {
		return nil, err
	}
	cut, err := adminService{Server: s.Server}.Cut(ctx, &sharddpb.CutRequest{Spaces: []uint64{uint64(space.ID)}, Attempt: request.GetAttempt()})
	if err == nil && len(cut.GetViews()) == 0 {
		return nil, refusal.New(refusal.NotFound, "space %q has been dropped", space.Name)
	}
	// The transactions may be of other spaces, which are none of the caller's business.
	for i, committed := range cut.GetCommitted() {
		var id base.TransactionID
		copy(id[:], committed)
		cut.Committed[i] = id.Voucher()
	}
	return cut, err
}

func (s dataService) KeepExport(ctx context.Context, request *sharddpb.KeepExportRequest) (*sharddpb.KeepCutResponse, error) {
	return adminService{Server: s.Server}.KeepCut(ctx, &sharddpb.KeepCutRequest{Cut: request.GetCut(), End: request.GetEnd()})
}

func (s dataService) ReadExport(ctx context.Context, request *sharddpb.ReadExportRequest) (*sharddpb.ReadExportResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	if size := len(request.GetPrefix()); size > base.MaxKeyBytes {
		return nil, refusal.New(refusal.Invalid, "the prefix has %d bytes, and the limit is %d", size, base.MaxKeyBytes)
	}
	ctx, done, err := s.spend(ctx, request.SizeVT()+2*pageBytes)
	if err != nil {
		return nil, err
	}
	defer done()
	holders := request.GetView().GetNodes()
	var page *sharddpb.ReadExportResponse
	err = refusal.New(refusal.Unavailable, "node %s reaches no node that has a view of shard %d", backend.name(), request.GetView().GetShard())
	if slices.Contains(holders, uint64(backend.id())) {
		page, err = backend.readView(ctx, request)
	}
	for _, holder := range holders {
		if id := base.NodeID(holder); refusal.Is(err, refusal.Unavailable) && backend.mayForward(ctx, id) && backend.Peers.Connected(id) {
			page, err = passOn[sharddpb.ReadExportResponse](ctx, backend.Peers, id, callTimeout(ctx), peer.Reading, request)
		}
	}
	return page, err
}

// readView reads a page from this node's own view.
func (b *Backend) readView(ctx context.Context, request *sharddpb.ReadExportRequest) (*sharddpb.ReadExportResponse, error) {
	named := host.View{
		Cut: base.CutID(request.GetCut()), Group: base.GroupID(request.GetView().GetShard()), Index: base.Index(request.GetView().GetIndex()),
	}
	view, err := whileBusy(ctx, b.Loop, func() (*snapshot.Source, *refusal.Error) { return b.Host.TakeView(named) })
	if err != nil {
		return nil, err
	}
	defer b.Loop.Post(func() { b.Host.KeepView(named, view) })
	// The caller's rights were checked for the space that it named, and a cut may hold others too.
	space := view.State().GetShard().GetSpace()
	if space.GetName() != request.GetSpace() || space.GetFsm() {
		return nil, refusal.New(refusal.Invalid, "shard %d is no part of an export of space %.128q", named.Group, request.GetSpace())
	}
	m := b.Machines[space.GetMachine()]
	if m == nil {
		return nil, refusal.New(refusal.Unavailable, "node %s was built without machine %q", b.name(), space.GetMachine())
	}
	page, err := dump.Page(view.View(), m, request)
	if err != nil {
		return nil, refusal.New(refusal.Unavailable, "node %s cannot read its replica: %s", b.name(), text(err.Error()))
	}
	if size := len(page.GetLines()); size > base.MaxMessageBytes-pageBytes {
		return nil, refusal.New(refusal.Invalid, "a value in shard %d is about %d bytes as JSON, which no message can carry: use backup", named.Group, size)
	}
	return page, nil
}
