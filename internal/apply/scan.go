package apply

import (
	"cmp"
	"fmt"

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
// start. It sees locked keys as they were before their transactions. An error is Unusable, or a storage fault.
func (s *Shard) Scan(db *statedb.DB, scan *sharddpb.Scan, now base.Time) (*sharddpb.Page, error) {
	return s.scanUpTo(db, scan, now, s.meta.Span.End)
}

// ScanCommitted is Scan for a read that must see every transaction that had committed when the shard was at the
// revision began. The page ends before the first key that one of those may have written. If that is where it starts,
// there is no page, and locked is set.
func (s *Shard) ScanCommitted(db *statedb.DB, scan *sharddpb.Scan, now base.Time, began base.Revision) (_ *sharddpb.Page, locked bool, _ error) {
	if err := s.loadAgenda(db); err != nil {
		return nil, false, err
	}
	span := base.Span{Start: base.Position(scan.GetFrom()), End: s.meta.Span.End}
	if a := s.unsettled.agenda; a != nil && !s.meta.Frozen() && scan.GetOperation() != wire.OpMessages {
		wanted := base.Span{Start: base.Position(scan.GetKeyStart()), End: base.Position(scan.GetKeyEnd())}
		if first, found := a.FirstWritten(span, wanted, began); found && first == span.Start {
			return nil, true, nil
		} else if found {
			span.End = first
		}
	}
	page, err := s.scanUpTo(db, scan, now, span.End)
	return page, false, err
}

func (s *Shard) scanUpTo(db *statedb.DB, scan *sharddpb.Scan, now base.Time, end base.Position) (*sharddpb.Page, error) {
	span := base.Span{Start: base.Position(scan.GetFrom()), End: end}
	if !s.meta.Span.Contains(span.Start) || s.meta.Frozen() {
		return nil, nil
	}
	if scan.GetOperation() == wire.OpMessages {
		return s.listStuck(db, scan)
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
	if err := s.revive(db); err != nil {
		return nil, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	t := &tx{shard: s, db: db, clock: now}
	keys := cache.WalkKeys(db, s.meta.Space, span, &s.dirty, &s.saving)
	s.fill(t, page, scan, wanted, keys)
	if err := cmp.Or(keys.Close(), t.fault); err != nil {
		return nil, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	return page, nil
}

// fill adds the wanted keys to page, and ends it early if it gets full. Keys that are not wanted count towards
// maxPageKeys too, so a page may be empty.
func (s *Shard) fill(t *tx, page *sharddpb.Page, scan *sharddpb.Scan, wanted base.Span, keys *cache.Walk) {
	op := s.operation([]byte(scan.GetOperation()), nil)
	limit, seen, keyBytes := int(scan.GetLimit()), 0, 0
	for position := range keys.All {
		if seen == maxPageKeys || limit > 0 && len(page.Keys) == limit || keyBytes+len(page.Results) > maxPageBytes {
			page.Next = []byte(position)
			return
		}
		seen++
		key := []byte(s.meta.Space.Key(base.Position(position)))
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
}

// firstPositions returns the positions of the shard's first keys, up to count of them.
func (s *Shard) firstPositions(db *statedb.DB, count int) (positions []base.Position, _ error) {
	keys := cache.WalkKeys(db, s.meta.Space, s.meta.Span, &s.dirty, &s.saving)
	for position := range keys.All {
		positions = append(positions, base.Position(position))
		if len(positions) == count {
			break
		}
	}
	return positions, keys.Close()
}
