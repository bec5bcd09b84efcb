package rpc

import (
	"context"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// The methods in this file find the spaces that a request is about, and refuse it unless the certificate has them all.
// A refusal does not say whether a name is in use, nor which space an ID stands for.

type (
	spaceRequest interface{ GetSpace() string }
	shardRequest interface{ GetShard() uint64 }
)

func (c limitedCall) admitName(space string) error {
	if err := c.holder.RequireIn(space, c.needs, c.what); err != nil {
		return denied(err)
	}
	return nil
}

func (c limitedCall) admitSpace(_ context.Context, request spaceRequest) error {
	return c.admitName(request.GetSpace())
}

// admitFilter is for a list, which is of every space unless it names one. Its response must be trimmed.
func (c limitedCall) admitFilter(_ context.Context, request spaceRequest) error {
	if request.GetSpace() == "" {
		return nil
	}
	return c.admitName(request.GetSpace())
}

func (c limitedCall) admitConvert(_ context.Context, request *sharddpb.ConvertRequest) error {
	return c.admitName(request.GetCall().GetSpace())
}

func (c limitedCall) admitTransact(_ context.Context, request *sharddpb.TransactRequest) error {
	for i, call := range request.GetCalls() {
		if err := c.admitName(call.GetSpace()); err != nil {
			return inCall(i, err)
		}
	}
	return nil
}

func (c limitedCall) admitShard(ctx context.Context, request shardRequest) error {
	return c.onLoop(ctx, func(host Host) *refusal.Error {
		space, known := host.SpaceOf(base.GroupID(request.GetShard()))
		if !known && !host.Controller().Directory().Complete {
			return refusal.New(refusal.Unavailable, "node %s does not know shard %d: try another", c.server.self.Node.GetName(), request.GetShard())
		}
		return requireInShard(c.holder, base.GroupID(request.GetShard()), space, c.needs, c.what)
	})
}

func (c limitedCall) admitCut(ctx context.Context, request *sharddpb.CutRequest) error {
	return c.onLoop(ctx, func(host Host) *refusal.Error {
		for _, id := range request.GetSpaces() {
			if refused := requireInSpaceID(host, c.holder, base.SpaceID(id), c.needs, c.what); refused != nil {
				return refused
			}
		}
		return nil
	})
}

// admitExport goes by what Export reads: a view's shard if there is a cut, and otherwise the space.
func (c limitedCall) admitExport(ctx context.Context, request *sharddpb.ExportRequest) error {
	if request.GetCut() != 0 {
		return c.admitShard(ctx, request.GetView())
	}
	return c.onLoop(ctx, func(host Host) *refusal.Error {
		return requireInSpaceID(host, c.holder, base.SpaceID(request.GetSpace()), c.needs, c.what)
	})
}

func (c limitedCall) admitReadExport(ctx context.Context, request *sharddpb.ReadExportRequest) error {
	if err := c.admitName(request.GetSpace()); err != nil {
		return err
	}
	return c.admitShard(ctx, request.GetView())
}

// admitDescribe allows the machines that serve the certificate's spaces.
func (c limitedCall) admitDescribe(ctx context.Context, request *sharddpb.DescribeRequest) error {
	return c.onLoop(ctx, func(host Host) *refusal.Error {
		for name := range c.holder.Spaces {
			if space, exists := host.Controller().Space(name); exists && space.Machine == request.GetMachine() {
				return nil
			}
		}
		if !host.Controller().Directory().Complete {
			return refusal.New(refusal.Unavailable, "node %s has yet to hear of every space: try another", c.server.self.Node.GetName())
		}
		return refusal.New(refusal.Denied, "machine %.128q serves none of the spaces that certificate %.64q is limited to: use another certificate",
			request.GetMachine(), c.holder.Name)
	})
}

// admitSettle needs the role at both ends of the message. Its ID names only the end at which it is kept.
func (c limitedCall) admitSettle(ctx context.Context, request *sharddpb.SettleMessageRequest) error {
	id, ok := wire.ParseMessageID(request.GetId())
	if !ok {
		return notAMessageID(request.GetId())
	}
	if to := request.GetToSpace(); to != "" {
		if err := c.admitName(to); err != nil {
			return err
		}
	}
	var keptIn base.Space
	err := c.onLoop(ctx, func(host Host) *refusal.Error {
		keptIn, _ = host.Controller().SpaceByID(id.At.Space)
		return requireInSpaceID(host, c.holder, id.At.Space, c.needs, c.what)
	})
	if err != nil {
		return err
	}
	listed, err := adminService{Server: c.server}.ListMessages(ctx, &sharddpb.ListMessagesRequest{Space: keptIn.Name})
	if err != nil {
		return err
	}
	c.trimMessages(listed)
	if !slices.ContainsFunc(listed.GetMessages(), func(m *sharddpb.StuckMessage) bool { return m.GetId() == id.String() }) {
		return refusal.New(refusal.NotFound, "there is no message %.128q between spaces in which certificate %.64q has the role %s: `shardctl messages` lists them",
			request.GetId(), c.holder.Name, c.needs)
	}
	return nil
}

func (c limitedCall) onLoop(ctx context.Context, check func(Host) *refusal.Error) error {
	backend, err := c.server.member()
	if err != nil {
		return err
	}
	_, err = look(ctx, backend.Loop, func() (struct{}, *refusal.Error) { return struct{}{}, check(backend.Host) })
	return err
}

// requireInShard is given the shard's space, or the zero space if there is no such shard.
func requireInShard(holder certs.Identity, shard base.GroupID, in base.Space, role certs.Role, what string) *refusal.Error {
	if holder.RoleIn(in.Name) == 0 {
		return refusal.New(refusal.Denied, "shard %d is in none of the spaces that certificate %.64q is limited to: use another certificate", shard, holder.Name)
	}
	return denied(holder.RequireIn(in.Name, role, what))
}

// requireInSpaceID runs on the loop.
func requireInSpaceID(host Host, holder certs.Identity, id base.SpaceID, role certs.Role, what string) *refusal.Error {
	space, known := host.Controller().SpaceByID(id)
	switch {
	case !known:
		// The space may be so new that only other nodes have heard of it.
		return refusal.New(refusal.Unavailable, "%s names space %d, which this node does not know: try again", what, id)
	case holder.RoleIn(space.Name) == 0:
		return refusal.New(refusal.Denied, "%s names space %d, which is not one that certificate %.64q is limited to: use another certificate", what, id, holder.Name)
	default:
		return denied(holder.RequireIn(space.Name, role, what))
	}
}
