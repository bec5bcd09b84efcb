package rpc

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/recovery"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	// absenceTimeout is how long a node may take to say hello before it counts as absent.
	absenceTimeout = 3 * time.Second
	// maxSurveys bounds the nodes that are surveyed at once.
	maxSurveys = 64
)

func (s adminService) Recover(ctx context.Context, request *sharddpb.RecoverRequest) (*sharddpb.RecoverResponse, error) {
	if s.cluster().IsZero() {
		return nil, s.self.Uninitialised()
	}
	own, err := s.self.Survivor.Survey()
	if err != nil {
		return nil, refusal.New(refusal.Conflict, "node %s cannot say what it holds: %v", s.self.Node.GetName(), err)
	}
	response, err := recovery.Step(request, own, survivors{s.Server, ctx}, recovery.IDGap)
	if err != nil && refusal.From(err) == nil {
		err = refusal.New(refusal.Conflict, "%v", err)
	}
	return response, err
}

// survivors reaches nodes over connections of its own, since a halted node has no Peers.
type survivors struct {
	*Server
	request context.Context
}

// call reports whether the node is there, and if so how f fared.
func (s survivors) call(node *sharddpb.Node, f func(context.Context, pb.RecoveryClient) error) (there bool, err error) {
	ctx := s.self.Calling(s.request, s.cluster(), base.NodeID(node.GetId()))
	greeting, cancel := context.WithTimeout(ctx, absenceTimeout)
	defer cancel()
	conn, err := s.self.Connect(greeting, node.GetAddress())
	if err != nil {
		return peer.Distrusted(err), err
	}
	defer conn.Close()
	if _, err := sharddpb.NewDataClient(conn).Hello(greeting, &sharddpb.HelloRequest{}); err != nil {
		return peer.Distrusted(err) || refusal.Is(err, refusal.Banned), err
	}
	return true, f(ctx, pb.NewRecoveryClient(conn))
}

func (s survivors) Survey(nodes []*sharddpb.Node) ([]*pb.Inventory, error) {
	inventories := make([]*pb.Inventory, len(nodes))
	var asking errgroup.Group
	asking.SetLimit(maxSurveys)
	for i, node := range nodes {
		asking.Go(func() error {
			there, err := s.call(node, func(ctx context.Context, c pb.RecoveryClient) (err error) {
				inventories[i], err = c.Survey(ctx, &pb.SurveyRequest{})
				return err
			})
			if there && err != nil {
				return refusal.New(refusal.Conflict, "the node at %s is there, but does not say what it holds: %s", node.GetAddress(), status.Convert(err).Message())
			}
			// Once the request has ended, every node seems absent.
			return s.request.Err()
		})
	}
	err := asking.Wait()
	return slices.DeleteFunc(inventories, func(i *pb.Inventory) bool { return i == nil }), err
}

func (s survivors) Halt(node *sharddpb.Node, order *pb.HaltOrder) error {
	if node.GetId() == s.self.Node.GetId() {
		return s.self.Survivor.Halt(order)
	}
	_, err := s.call(node, func(ctx context.Context, c pb.RecoveryClient) error {
		_, err := c.Halt(ctx, order)
		return err
	})
	return peer.Relay(node.GetName(), err, peer.Changing)
}

func (s survivors) Refound(node *sharddpb.Node, plan *pb.RecoveryPlan) error {
	if node.GetId() == s.self.Node.GetId() {
		return s.self.Survivor.Refound(plan)
	}
	_, err := s.call(node, func(ctx context.Context, c pb.RecoveryClient) error {
		_, err := c.Refound(ctx, plan)
		return err
	})
	return peer.Relay(node.GetName(), err, peer.Changing)
}

// recoveryService is the gRPC service by which a survivor takes part in a recovery.
type recoveryService struct {
	pb.UnimplementedRecoveryServer
	*Server
}

func (s recoveryService) checkCaller(ctx context.Context) error {
	if !peer.FromNode(ctx) || s.cluster().IsZero() {
		return refusal.New(refusal.Invalid, "the Recovery service is for the nodes of a cluster: clients use Admin")
	}
	return nil
}

func (s recoveryService) Survey(ctx context.Context, _ *pb.SurveyRequest) (*pb.Inventory, error) {
	if err := s.checkCaller(ctx); err != nil {
		return nil, err
	}
	return s.self.Survivor.Survey()
}

func (s recoveryService) Halt(ctx context.Context, order *pb.HaltOrder) (*pb.Obeyed, error) {
	if err := s.checkCaller(ctx); err != nil {
		return nil, err
	}
	return &pb.Obeyed{}, s.self.Survivor.Halt(order)
}

func (s recoveryService) Refound(ctx context.Context, plan *pb.RecoveryPlan) (*pb.Obeyed, error) {
	if err := s.checkCaller(ctx); err != nil {
		return nil, err
	}
	return &pb.Obeyed{}, s.self.Survivor.Refound(plan)
}
