package host

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxRoutes bounds an answer to Locate, which stays within a message even with the longest bounds.
const maxRoutes = 512

// Locate says where a key is, from this node's replicas and its copy of the layout, so that it
// needs no controller. Only the controller's leader can be sure that a space does not exist.
func (h *Host) Locate(request *sharddpb.LocateRequest) (*sharddpb.LocateResponse, *refusal.Error) {
	space, known := h.space(request.GetSpace())
	if !known && h.control.Serving() {
		return nil, refusal.New(refusal.NotFound, "there is no space %.128q: list spaces with `shardctl space list`, or make it with `shardctl space create`", request.GetSpace())
	}
	if !known {
		return nil, refusal.New(refusal.Unavailable, "node %s knows of no space %.128q, and cannot ask the controller", h.env.Name, request.GetSpace())
	}
	position := base.Position(request.GetPosition())
	if key, ok := request.GetAt().(*sharddpb.LocateRequest_Key); ok {
		position = space.Position(string(key.Key))
	}
	routes := h.control.Routes(space.ID, position, maxRoutes)
	for i, route := range routes {
		if s := h.replicas.byGroup[base.GroupID(route.GetShard().GetShard())]; s != nil && s.Status().Leader.Node != 0 {
			routes[i] = &sharddpb.Route{Shard: route.GetShard(), Leader: uint64(s.Status().Leader.Node)}
		}
	}
	if s := h.replicas.owner(space.ID, position); s.serves() && (len(routes) == 0 || s.claim.Newer(wire.DescriptorOf(routes[0].GetShard()))) {
		routes = slices.Insert(routes, 0, s.route())
	}
	if len(routes) == 0 {
		return nil, refusal.New(refusal.Unavailable, "node %s does not know yet which shard holds the key", h.env.Name)
	}
	return &sharddpb.LocateResponse{Routes: routes, Nodes: h.control.Nodes()}, nil
}

// space finds a user's space by name in the layout or, failing that, among this node's replicas.
func (h *Host) space(name string) (space base.Space, known bool) {
	space, known = h.control.Space(name)
	if known {
		return space, space.ID != base.ControllerSpace
	}
	// One replica of each space will do. A later space of the name takes the place of an earlier.
	for s := h.replicas.firstAfter(base.ControllerSpace); s != nil; s = h.replicas.firstAfter(s.claim.Space.ID) {
		if s.claim.Space.Name == name && !s.Closed() {
			space, known = s.claim.Space, true
		}
	}
	return space, known
}

// routes is what this node knows of a group, and of the shard after it, which took any keys that
// it lost in a split.
func (h *Host) routes(id base.GroupID) []*sharddpb.Route {
	var routes []*sharddpb.Route
	s := h.replicas.byGroup[id]
	if s.serves() {
		routes = append(routes, s.route())
		if next := h.replicas.owner(s.claim.Space.ID, s.claim.Span.End); s.claim.Span.End != "" && next.serves() {
			routes = append(routes, next.route())
		}
	}
	if recorded, gone, ok := h.control.Shard(id); ok && !gone && (!s.serves() || recorded.Newer(s.claim)) {
		routes = append(routes, &sharddpb.Route{Shard: wire.DescriptorProto(recorded)})
	}
	return routes
}

// serves reports whether s, which may be nil, has state that is staying.
func (s *slot) serves() bool {
	if s == nil || s.Removing() {
		return false
	}
	_, hasState := s.Descriptor()
	return hasState
}

func (s *slot) route() *sharddpb.Route {
	d, _ := s.Descriptor()
	return &sharddpb.Route{Shard: wire.DescriptorProto(d), Leader: uint64(s.Status().Leader.Node)}
}
