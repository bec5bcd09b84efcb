package rpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// healthTimeout is how long the loop may take to answer, and the node still count as serving.
	healthTimeout = 2 * time.Second
	// healthPoll is how long a change may take to reach one who watches.
	healthPoll = 250 * time.Millisecond
)

// healthService is gRPC's standard health service. The node and its services are healthy together.
type healthService struct {
	healthpb.UnimplementedHealthServer
	*Server
}

// healthNames lists what may be asked about. The empty name is the node.
func healthNames() []string {
	return []string{"", sharddpb.Data_ServiceDesc.ServiceName, sharddpb.Admin_ServiceDesc.ServiceName}
}

func (s healthService) Check(ctx context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	health := s.health(ctx, request.GetService())
	if health == healthpb.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, refusal.New(refusal.NotFound, "there is no service %.128q: give one of %q", request.GetService(), healthNames())
	}
	return &healthpb.HealthCheckResponse{Status: health}, nil
}

func (s healthService) List(ctx context.Context, _ *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	health, all := s.health(ctx, ""), map[string]*healthpb.HealthCheckResponse{}
	for _, name := range healthNames() {
		all[name] = &healthpb.HealthCheckResponse{Status: health}
	}
	return &healthpb.HealthListResponse{Statuses: all}, nil
}

func (s healthService) Watch(request *healthpb.HealthCheckRequest, stream grpc.ServerStreamingServer[healthpb.HealthCheckResponse]) error {
	ctx, told := stream.Context(), healthpb.HealthCheckResponse_UNKNOWN
	for {
		if health := s.health(ctx, request.GetService()); health != told {
			if err := stream.Send(&healthpb.HealthCheckResponse{Status: health}); err != nil {
				return err
			}
			told = health
		}
		select {
		case <-time.After(healthPoll):
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return s.shuttingDown()
		}
	}
}

func (s healthService) health(ctx context.Context, service string) healthpb.HealthCheckResponse_ServingStatus {
	if !slices.Contains(healthNames(), service) {
		return healthpb.HealthCheckResponse_SERVICE_UNKNOWN
	}
	if s.Ready(ctx) != nil {
		return healthpb.HealthCheckResponse_NOT_SERVING
	}
	return healthpb.HealthCheckResponse_SERVING
}

// Ready returns nil if the node should be sent clients, and another node may be stopped. Anyone may ask, so the reasons
// name nothing.
func (s *Server) Ready(ctx context.Context) error {
	// A node has its backend before it stops showing as halted.
	halted := !s.self.Standing().Halted.IsZero()
	backend := s.backend.Load()
	switch {
	case backend == nil && halted:
		return refusal.New(refusal.Unavailable, "the node is halted for a recovery: if that was interrupted, run `shardctl recover` again")
	case backend == nil:
		return refusal.New(refusal.Uninitialised, "the node belongs to no cluster yet: run `shardctl init` if the cluster is not initialised")
	}
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	why, err := look(ctx, backend.Loop, func() (*refusal.Error, *refusal.Error) { return backend.Ready(), nil })
	switch {
	case err != nil:
		return refusal.New(refusal.Unavailable, "the node is too busy to answer")
	case why != nil:
		return why
	default:
		return nil
	}
}
