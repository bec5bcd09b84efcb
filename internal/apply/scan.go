package apply

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// The apply lock is held while a page is made, so these bounds limit how long a scan keeps commands waiting.
const (
	maxPageKeys  = 2048
	maxPageBytes = 1 << 20
)

// Scan returns one page of a scan that the node has already validated, or nil if the shard does not own the scan's
// start. An error is Unusable, or a storage fault.
func (s *Shard) Scan(db *statedb.DB, scan *sharddpb.Scan, now base.Time) (*sharddpb.Page, error) {
	span := base.Span{Start: base.Position(scan.GetFrom()), End: s.meta.Span.End}
	if !s.meta.Span.Contains(span.Start) || s.meta.Frozen() {
		return nil, nil
	}
	page := &sharddpb.Page{Next: []byte(span.End)}
	wanted := base.Span{Start: base.Position(scan.GetKeyStart()), End: base.Position(scan.GetKeyEnd())}
	if !s.meta.Space.Hashed {
		span.Start = max(span.Start, wanted.Start)
		if wanted.End != "" && (span.End == "" || wanted.End <= span.End) {
			span.End, page.Next = wanted.End, nil
		}
		if !span.Contains(span.Start) {
			return page, nil
		}
	}
	positions, next, err := s.positions(db, span)
	if next != "" {
		page.Next = []byte(next)
	}
	if err == nil {
		err = s.revive(db)
	}
	if err == nil {
		err = s.fill(&tx{shard: s, db: db, clock: now}, page, scan, wanted, positions)
	}
	if err != nil {
		return nil, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	return page, nil
}

// fill adds the wanted keys among positions to page, and ends it early if it gets full.
func (s *Shard) fill(t *tx, page *sharddpb.Page, scan *sharddpb.Scan, wanted base.Span, positions []base.Position) error {
	op := s.operation([]byte(scan.GetOperation()), nil)
	keyBytes := 0
	for _, position := range positions {
		if limit := int(scan.GetLimit()); limit > 0 && len(page.Keys) == limit || keyBytes+len(page.Results) > maxPageBytes {
			page.Next = []byte(position)
			break
		}
		key := []byte(s.meta.Space.Key(position))
		if !wanted.Contains(base.Position(key)) {
			continue
		}
		page.Keys = append(page.Keys, key)
		keyBytes += len(key)
		if op != nil {
			t.begin(key)
			page.Results = wire.AppendResult(page.Results, t.run(op, scan.GetArgument()))
		}
	}
	return t.fault
}

// positions returns, in order, the positions of up to maxPageKeys keys from the start of span. If there may be
// more, next is the position at which they start.
func (s *Shard) positions(db *statedb.DB, span base.Span) (positions []base.Position, next base.Position, err error) {
	stored, err := db.Keys(s.meta.Space.ID, span)
	if err != nil {
		return nil, "", err
	}
	for seen := 0; stored.Next(); seen++ {
		position := stored.Position()
		if seen == maxPageKeys {
			next, span.End = position, position
			break
		}
		if key := []byte(s.meta.Space.Key(position)); s.dirty.Find(key) == nil && s.saving.Find(key) == nil {
			positions = append(positions, position)
		}
	}
	if err := stored.Close(); err != nil {
		return nil, "", err
	}
	// trim keeps only the lowest positions. Calling it along the way avoids sorting a whole layer for every page.
	trim := func() {
		slices.Sort(positions)
		if len(positions) > maxPageKeys {
			next, span.End, positions = positions[maxPageKeys], positions[maxPageKeys], positions[:maxPageKeys]
		}
	}
	for _, l := range [...]*cache.Layer{&s.saving, &s.dirty} {
		for c := range l.All() {
			position := s.meta.Space.Position(c.Key)
			if c.Revision == 0 || !span.Contains(position) || l == &s.saving && s.dirty.Find([]byte(c.Key)) != nil {
				continue
			}
			positions = append(positions, position)
			if len(positions) >= 2*maxPageKeys {
				trim()
			}
		}
	}
	trim()
	return positions, next, nil
}
