package rpc

import (
	"context"
	"iter"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/route/pager"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/snapshot"
)

// Joiner gets an empty node into a cluster. Its methods are called from any goroutine.
type Joiner interface {
	// Init founds a cluster unless there is one. passed means that another node passed it on.
	Init(ctx context.Context, request *sharddpb.InitRequest, passed bool) (*sharddpb.InitResponse, error)
	// Founding reports whether the node is about to found a cluster. Once it has founded one, this
	// stays true until the server has its Backend.
	Founding() bool
	// Hurry says that a member of some cluster has called, so there may be one to join now.
	Hurry()
}

// Host is the node's replicas. All its methods but Vet are called on the loop.
type Host interface {
	Vet(parcel *sharddpb.Parcel) (wire.Vetted, *refusal.Error)
	Submit(parcel wire.Vetted, reply func(*sharddpb.Receipt))
	Locate(request *sharddpb.LocateRequest) (*sharddpb.LocateResponse, *refusal.Error)
	SpaceOf(group base.GroupID) (base.Space, bool)
	Replica(group base.GroupID) (*sharddpb.ReplicaStatus, bool)
	ReadLog(group base.GroupID, limit int, reply func(*sharddpb.ReadLogResponse, *refusal.Error))
	Pin(group base.GroupID) (base.Index, base.Config, *refusal.Error)
	TakePin(group base.GroupID, index base.Index) (*snapshot.Source, *refusal.Error)
	BeginExport(space base.SpaceID, from base.Position) (host.Export, *refusal.Error)
	TakeExport(export host.Export) (*snapshot.Source, *refusal.Error)
	Cut(request *sharddpb.CutRequest, reply func(*sharddpb.CutResponse, *refusal.Error))
	KeepCut(id base.CutID, end bool)
	TakeView(host.View) (*snapshot.Source, *refusal.Error)
	KeepView(host.View, *snapshot.Source)
	Calls() route.Starter
	Obstacle(*route.Call) error
	Fill(load host.Load) *refusal.Error
	Rebuild(*pb.RebuildShardRequest) (base.Index, *refusal.Error)
	Controller() *shardctl.Controller
}

// Backend is what a Server serves once its node belongs to a cluster.
type Backend struct {
	Peers    *peer.Peers
	Loop     peer.Loop
	Host     Host
	Machines definition.Machines
	// Call runs a call through the node's own routing client.
	Call func(ctx context.Context, space string, request machine.Request) ([]byte, error)
	// Transactor and Changes are that client too.
	Transactor machine.Transactor
	Changes    func(ctx context.Context, space string, request machine.ChangesRequest) iter.Seq2[machine.Batch, error]
	// Page reads a page of a scan through it.
	Page pager.Func
	// StageSnapshot takes in the snapshots that other nodes send.
	StageSnapshot peer.Stage
	// Ready runs on the loop, and returns why the node should not be sent clients, or nil.
	Ready func() *refusal.Error
	// ElectionTimeout is the measure of how long another node is waited for.
	ElectionTimeout time.Duration
}
