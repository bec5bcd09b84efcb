package shardctl

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/words"
)

// boundaries returns the positions between a new space's shards, in order.
func boundaries(req *sharddpb.CreateSpaceRequest) ([]*sharddpb.Boundary, *refusal.Error) {
	hash, keys := uint64(req.GetHash()), req.GetSplitAt()
	if hash > 0 && len(keys) > 0 {
		return nil, refusal.New(refusal.Invalid, "a space is either hashed or cut at keys; "+
			"give --hash or --split-at, not both")
	}
	if shards := max(hash, uint64(len(keys))+1); shards > base.MaxInitialShards {
		return nil, refusal.New(refusal.Invalid, "a space starts with at most %d shards, not %d; "+
			"split it further once it exists", base.MaxInitialShards, shards)
	}
	var bounds []base.Position
	for i := uint64(1); i < hash; i++ {
		bound, _ := bits.Div64(i, 0, hash)
		bounds = append(bounds, hashBound(bound))
	}
	size := 0
	for _, key := range keys {
		if len(key) == 0 {
			return nil, refusal.New(refusal.Invalid, "a boundary is empty; the first shard already starts at the empty key")
		}
		if refused := layout.CheckKey("a boundary", key); refused != nil {
			return nil, refused
		}
		bounds, size = append(bounds, base.Position(key)), size+len(key)
	}
	if size > base.MaxBoundaryBytes {
		return nil, refusal.New(refusal.Invalid, "the boundaries have %d bytes together, and the limit is %d; "+
			"give fewer, and split the space once it exists", size, base.MaxBoundaryBytes)
	}
	slices.Sort(bounds)
	for i := 1; i < len(bounds); i++ {
		if bounds[i] == bounds[i-1] {
			return nil, refusal.New(refusal.Invalid, "boundary %s is given twice; give each once", words.Quote(bounds[i]))
		}
	}
	fixed := make([]*sharddpb.Boundary, len(bounds))
	for i, at := range bounds {
		fixed[i] = &sharddpb.Boundary{Position: []byte(at), Fixed: true}
	}
	return fixed, nil
}

func hashBound(hash uint64) base.Position {
	return base.Position(binary.BigEndian.AppendUint64(nil, hash))
}

// cutAt returns the position of key, if a split there leaves two halves.
func cutAt(s *layout.Shard, key []byte) (base.Position, *refusal.Error) {
	if refused := layout.CheckKey("the key to split at", key); refused != nil {
		return "", refused
	}
	at := s.Space.Position(string(key))
	switch {
	case at == s.Span.Start:
		return "", refusal.New(refusal.Invalid, "key %s is already the boundary at which shard %d starts; "+
			"choose a key inside it", words.Quote(key), s.Group)
	case at == s.Span.End && at != "":
		return "", refusal.New(refusal.Invalid, "key %s is already the boundary at which shard %d ends; "+
			"choose a key inside it", words.Quote(key), s.Group)
	case !s.Span.Contains(at):
		return "", refusal.New(refusal.Invalid, "key %s is outside shard %d, which spans %s; "+
			"\"shardctl shards %s --key KEY\" finds a key's shard",
			words.Quote(key), s.Group, layout.SpanText(s), s.Space.Name)
	}
	return at, nil
}

func inside(span base.Span, at base.Position) bool { return at != span.Start && span.Contains(at) }

func middleHash(span base.Span) base.Position {
	low, last := layout.HashOf(span.Start), uint64(math.MaxUint64)
	if span.End != "" {
		last = max(layout.HashOf(span.End), low+1) - 1
	}
	return hashBound(low + (last-low)/2 + 1)
}
