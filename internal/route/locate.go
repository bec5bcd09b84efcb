package route

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxLocateDoublings bounds how far the timeout of a locate grows while nobody answers.
const maxLocateDoublings = 3

// Locate is a question for Node or, if that is zero, for the endpoint with that index. The driver
// answers with Located or LocateFailed. After Timeout the router no longer waits for it.
type Locate struct {
	ID       uint64
	Node     base.NodeID
	Endpoint int
	Request  *sharddpb.LocateRequest
	Timeout  time.Duration
}

// locate is a Locate that is out.
type locate struct {
	id       uint64
	deadline time.Duration
	// node is nil for an endpoint.
	node     *node
	endpoint int
	// space is nil for a probe, which asks only to see whether node answers.
	space *space
}

// search is a space's locates. One is out at a time, so that they coalesce, and so that its answer
// is later than all that the cache knows of the space's identity.
type search struct {
	// lost holds the calls that no cached shard can take.
	lost queue
	// doubts holds the cached shards that seem out of date.
	doubts []*shard

	// listed is set while the space is in Router.searching.
	listed bool
	// asked counts locates. The last is out if asking is set, and the next may go at askAt.
	asked  int
	asking bool
	askAt  time.Duration
	// source is whom to ask: see nextSource.
	source int

	// These count the latest locates in a row that taught nothing, that reached no node of the
	// cluster, and that reached another cluster.
	fruitless, missed, foreign int
	// uninitialised is the latest such refusal, which locate number uninitialisedAt got.
	uninitialised   error
	uninitialisedAt int
}

func (r *Router) lose(sp *space, c *Call) {
	c.lostAt = sp.asked
	sp.lost.pushBack(c)
	r.list(sp)
}

func (r *Router) doubt(s *shard) {
	if !s.doubted && !s.retired {
		s.doubted = true
		s.space.doubts = append(s.space.doubts, s)
		r.list(s.space)
	}
}

func (sp *space) nextDoubt() *shard {
	s := sp.doubts[0]
	sp.doubts, s.doubted = sp.doubts[1:], false
	return s
}

func (r *Router) list(sp *space) {
	if !sp.listed {
		sp.listed = true
		r.searching = append(r.searching, sp)
	}
}

// search sends the locates that are due, and returns when the next one is.
func (r *Router) search() (next alarm) {
	r.searching = slices.DeleteFunc(r.searching, func(sp *space) bool {
		for len(sp.doubts) > 0 && !sp.doubts[0].failing() {
			sp.nextDoubt()
		}
		switch {
		case sp.asking:
		case sp.lost.empty() && len(sp.doubts) == 0:
			sp.listed = false
			if !sp.known() {
				delete(r.spaces, sp.Name)
			}
		case r.now.Elapsed < sp.askAt:
			next.setBy(sp.askAt)
		default:
			r.ask(sp)
		}
		return !sp.listed
	})
	return next
}

func (r *Router) ask(sp *space) {
	sp.asked++
	sp.asking = true
	l := &locate{space: sp}
	if source := r.nextSource(sp); source < len(r.nodes) {
		l.node = r.nodes[source]
	} else {
		l.endpoint = source - len(r.nodes)
	}
	r.sendLocate(l, r.question(sp), r.opts.LocateTimeout<<min(sp.missed/r.sources(), maxLocateDoublings))
}

func (r *Router) sources() int { return max(len(r.nodes)+r.opts.Endpoints, 1) }

// nextSource picks whom to ask, as an index into the nodes followed by the endpoints. While the
// cluster answers, only nodes that are up are worth a timeout. After a miss everyone gets a turn.
func (r *Router) nextSource(sp *space) int {
	sp.source %= r.sources()
	if sp.missed == 0 {
		for i := range r.nodes {
			if source := (sp.source + i) % len(r.nodes); !r.nodes[source].down() {
				sp.source = source
				break
			}
		}
	}
	return sp.source
}

// question picks what to ask. It draws lots, so that a position that nobody can place does not
// keep the others waiting, nor fall into step with the rotation of sources.
func (r *Router) question(sp *space) *sharddpb.LocateRequest {
	lost := sp.lost.list()
	if len(lost) == 0 || len(sp.doubts) > 0 && r.opts.Rand.IntN(2) == 0 {
		return locatePosition(sp.Name, []byte(sp.nextDoubt().Span.Start))
	}
	c := lost[r.opts.Rand.IntN(len(lost))]
	if c.Request.Kind == Page || c.Request.Kind == Changes {
		return locatePosition(sp.Name, bytes.Clone(r.positionOf(sp, c)))
	}
	return &sharddpb.LocateRequest{Space: sp.Name, At: &sharddpb.LocateRequest_Key{Key: []byte(c.Request.Key)}}
}

func locatePosition(space string, position []byte) *sharddpb.LocateRequest {
	return &sharddpb.LocateRequest{Space: space, At: &sharddpb.LocateRequest_Position{Position: position}}
}

func (r *Router) probe(n *node, s *shard) {
	n.probing = true
	r.sendLocate(&locate{node: n}, locatePosition(s.Space.Name, []byte(s.Span.Start)), n.patience)
}

func (r *Router) sendLocate(l *locate, request *sharddpb.LocateRequest, timeout time.Duration) {
	r.lastID++
	l.id, l.deadline = r.lastID, r.now.Elapsed+timeout
	r.locates = append(r.locates, l)
	effect := Locate{ID: l.id, Endpoint: l.endpoint, Request: request, Timeout: timeout}
	if l.node != nil {
		effect.Node = l.node.id
	}
	r.out.Locates = append(r.out.Locates, effect)
}

// endLocate forgets the locate with that ID, and records whether its node is up: it is unless miss
// says why not. It returns the space that asked, or nil for a probe or a locate that has timed out.
func (r *Router) endLocate(id uint64, miss error) *space {
	i := slices.IndexFunc(r.locates, func(l *locate) bool { return l.id == id })
	if i < 0 {
		return nil
	}
	l := r.locates[i]
	r.locates = slices.Delete(r.locates, i, i+1)
	if n := l.node; n != nil {
		n.cause = miss
		if miss == nil {
			n.probes = 0
		} else {
			n.probes++
			n.probeAt = r.now.Elapsed + r.opts.backoff(n.probes)
		}
		if l.space == nil {
			n.probing = false
		}
	}
	if sp := l.space; sp != nil {
		sp.asking = false
		for c := sp.lost.head; c != nil; c = c.next {
			c.located = c.located || c.lostAt < sp.asked
		}
	}
	return l.space
}

// Located takes the answer to a Locate.
func (r *Router) Located(id uint64, answer *sharddpb.LocateResponse) {
	for _, n := range answer.GetNodes() {
		r.Meet(n)
	}
	sp := r.endLocate(id, nil)
	if sp == nil {
		return
	}
	sp.missed, sp.foreign, sp.lost.cause = 0, 0, nil
	routes := answer.GetRoutes()
	// Space IDs rise, so a lower one is a node's stale memory of a dropped space.
	if len(routes) > 0 {
		if found := wire.SpaceOf(routes[0].GetShard().GetSpace()); found.Name == sp.Name && found.ID > sp.ID {
			r.reset(sp, found)
		}
	}
	finished := len(r.out.Finished)
	learnt := r.learn(sp, routes)
	r.replace(sp.lost.list())
	useful := learnt || len(r.out.Finished) > finished
	if !useful {
		sp.lost.cause = refusal.New(refusal.Unavailable, "no node has said yet which shard of space %q holds the key", sp.Name)
	}
	r.pace(sp, useful)
}

// LocateFailed reports that a Locate was refused, in which case cause holds a *refusal.Error, or
// did not get through.
func (r *Router) LocateFailed(id uint64, cause error) {
	code, miss := sharddpb.Refusal_CODE_UNSPECIFIED, cause
	if why := refusal.From(cause); why != nil {
		code = why.GetCode()
		if code != refusal.Uninitialised && code != refusal.Foreign {
			miss = nil
		}
	}
	sp := r.endLocate(id, miss)
	if sp == nil {
		return
	}
	sp.lost.cause = cause
	sp.missed, sp.foreign = streak(sp.missed, miss != nil), streak(sp.foreign, code == refusal.Foreign)
	if code == refusal.Uninitialised {
		sp.uninitialised, sp.uninitialisedAt = cause, sp.asked
	}

	// One source that is of no cluster, or of another, says nothing of the rest: all must be asked.
	switch all := r.sources(); {
	case code == refusal.NotFound || code == refusal.Invalid || code == refusal.Denied:
		r.condemn(sp, 1, cause)
		r.pace(sp, true)
		return
	case sp.foreign >= all:
		r.condemn(sp, all, cause)
	case len(r.nodes) == 0 && sp.uninitialised != nil && sp.missed >= all && sp.asked-sp.uninitialisedAt < all:
		r.condemn(sp, all, sp.uninitialised)
	default:
		r.replace(sp.lost.list())
	}
	r.pace(sp, false)
}

func streak(length int, goesOn bool) int {
	if goesOn {
		return length + 1
	}
	return 0
}

// condemn forgets a space that the last few locates showed to be out of reach, and fails the calls
// that were lost before the first of them. A later call may have seen the space made since.
func (r *Router) condemn(sp *space, locates int, cause error) {
	r.reset(sp, base.Space{Name: sp.Name})
	sp.doubts = nil
	for _, c := range sp.lost.list() {
		if sp.asked-c.lostAt >= locates {
			r.fail(c, cause)
		}
	}
}

// pace stays with a source that was of use. Otherwise it moves to the next, after a wait.
func (r *Router) pace(sp *space, useful bool) {
	if useful {
		sp.fruitless, sp.askAt, r.source = 0, 0, sp.source
		return
	}
	sp.fruitless++
	sp.source++
	if sp.missed == 0 && sp.source >= len(r.nodes) {
		sp.source = 0
	}
	sp.askAt = r.now.Elapsed + r.opts.backoff(sp.fruitless)
}

func (r *Router) sweepLocates() {
	for _, l := range slices.Clone(r.locates) {
		switch {
		case r.now.Elapsed < l.deadline:
		case l.node != nil:
			r.LocateFailed(l.id, fmt.Errorf("%s does not answer", l.node))
		default:
			r.LocateFailed(l.id, fmt.Errorf("endpoint number %d does not answer", l.endpoint+1))
		}
	}
}
