package route

import (
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/wire"
)

// Releases returns parcels that let shards drop the replies which they keep for this client. Each holds a low-water
// mark and no command, so it covers only the calls that have finished. Nothing depends on whether they arrive, and
// their receipts mean nothing. A client sends them when it closes, since no later command will raise the mark.
func (r *Router) Releases() (sends []Send) {
	for _, name := range slices.Sorted(maps.Keys(r.spaces)) {
		for _, s := range r.spaces[name].shards {
			if s.session == nil || !s.session.hadLargeResult || s.leader == 0 || r.node(s.leader).down() {
				continue
			}
			r.lastID++
			message := s.message(r.lastID)
			message.Commands = wire.BeginSection(nil, s.session.id, s.session.lowWater())
			sends = append(sends, Send{Node: s.leader, Parcel: message})
		}
	}
	return sends
}

// noteResult is told of each recorded result. s is nil for a query.
func (s *session) noteResult(result wire.Result, opts *Options) {
	if s != nil && len(result.Value) >= opts.ReleaseBytes {
		s.hadLargeResult = true
	}
}
