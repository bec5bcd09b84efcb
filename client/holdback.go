package client

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
)

// holdback does for a query that is left to a node what the router does for other calls. Once two nodes have died
// under the query it goes only to those two, which restart knowing of it, until route.DefaultHoldback has passed.
type holdback struct {
	died []string
	ends time.Time
}

// admit refuses an attempt at a node from which the query is held back.
func (h *holdback) admit(node string) error {
	if slices.Contains(h.died, node) || time.Now().After(h.ends) {
		return nil
	}
	return refusal.New(refusal.Unavailable, "nodes %q and %q both went down while they had the call, "+
		"so it is held back from the others until one of them returns", h.died[0], h.died[1])
}

// note takes the outcome of an attempt.
func (h *holdback) note(node string, err error) {
	broken := status.Code(err) == codes.Unavailable && refusal.From(err) == nil
	if !broken || slices.Contains(h.died, node) {
		return
	}
	h.died = append(h.died, node)
	if len(h.died) == 2 {
		h.ends = time.Now().Add(route.DefaultHoldback)
	}
}
