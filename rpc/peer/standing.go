package peer

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const metadataGeneration = "shardd-generation"

// Standing is where recoveries have left a node.
type Standing struct {
	Generation base.Generation
	Banned     []uint64
	// Halted is the node's cluster while it waits for a recovery to finish, and is otherwise zero.
	Halted base.ClusterID
}

// Bans reports whether a recovery has given a node up as lost.
func (s Standing) Bans(node base.NodeID) bool { return slices.Contains(s.Banned, uint64(node)) }

// Survivor is a node's part in recoveries. Its methods are called from any goroutine.
type Survivor interface {
	Standing() Standing
	Survey() (*pb.Inventory, error)
	Halt(order *pb.HaltOrder) error
	Refound(plan *pb.RecoveryPlan) error
	// Dismiss says that another node has refused this one as lost.
	Dismiss(by string)
}

// Standing returns where recoveries have left the node.
func (s Self) Standing() Standing {
	if s.Survivor == nil {
		return Standing{}
	}
	return s.Survivor.Standing()
}

// checkStanding keeps a halted node out of all but its recovery, and generations apart.
func (s Self) checkStanding(ctx context.Context) error {
	own, name := s.Standing(), s.Node.GetName()
	method, _ := grpc.Method(ctx)
	from, isPeer := sender(ctx)
	theirs, _ := strconv.ParseUint(incoming(ctx, metadataGeneration), 10, 64) // None is the first.
	recovering := strings.HasPrefix(method, "/"+pb.Recovery_ServiceDesc.ServiceName+"/")
	member := isPeer && !recovering && method != sharddpb.Admin_Init_FullMethodName
	switch generation := base.Generation(theirs); {
	case isPeer && own.Bans(from.id()), member && generation < own.Generation:
		return refusal.New(refusal.Banned, "node %s refuses node %s: the cluster has been recovered without it", name, from.node.GetName())
	case recovering, strings.HasPrefix(method, "/grpc."), method == sharddpb.Data_Hello_FullMethodName, method == sharddpb.Admin_Recover_FullMethodName:
		return nil
	case !own.Halted.IsZero():
		return s.Halted()
	case member && generation > own.Generation:
		return refusal.New(refusal.Foreign, "node %s missed a recovery, and has no part in the cluster", name)
	}
	return nil
}

// Halted returns the refusal that the node gives while it waits for a recovery to finish.
func (s Self) Halted() *refusal.Error {
	return refusal.New(refusal.Unavailable, "node %s is halted for a recovery: if that was interrupted, run `shardctl recover` again", s.Node.GetName())
}
