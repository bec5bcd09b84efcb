package cache

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
)

const (
	// minGapSteps is how many steps a search must take for its range to be worth remembering as a new gap.
	minGapSteps = 64
	// writeSteps is what passing a write or a gap counts for. A step is what the state DB spends on one record.
	writeSteps = 4
)

// Walk visits the names that exist in a window, in order: a key's fields, or the positions of a shard's keys. It
// searches a stack of levels, each of which hides what it has written from those beneath:
//
//	the running command's writes    each has gaps of its own, which end with it
//	a layer that is not applied yet
//	the dirty layer                 has the shard's gaps, which cover all from here down
//	the layer that is being saved
//	the state DB
//
// A level's gaps are empty as seen from that level down, whatever the levels above have deleted. So a deleted row is
// stepped over about once in each level, however many walks pass it.
type Walk struct {
	window Window
	// levels is newest first, and buffer backs it. applied is the index of the dirty layer.
	levels  []level
	buffer  [4]level
	applied int
	stored  statedb.Seeker

	shard *shardGaps
	// key is whose fields are walked, unless the walk is overKeys.
	key      []byte
	overKeys bool
}

// level is one layer's writes. Either field is set, or neither if the layer has nothing to do with the walk.
type level struct {
	change *Change
	order  *order
}

func (l level) first(w Window) (Field, bool) {
	switch {
	case l.change != nil:
		return l.change.Fields.First(w)
	case l.order != nil:
		return l.order.first(w)
	default:
		return Field{}, false
	}
}

// WalkFields starts a walk of the fields of key, which the state DB calls stored. unapplied holds the key's changes
// that lie above the dirty layer, newest first, and may hold nil.
func WalkFields(
	db *statedb.DB, key []byte, stored statedb.Key, w Window, dirty, saving *Layer, unapplied ...*Change,
) *Walk {
	k := &Walk{window: w, stored: db.FieldSeeker(stored, w.From, w.To, w.Descending), shard: dirty.shardGaps(), key: key}
	k.levels = k.buffer[:0]
	for _, c := range unapplied {
		if c != nil {
			k.levels = append(k.levels, level{change: c})
		}
	}
	k.applied = len(k.levels)
	k.levels = append(k.levels, level{change: dirty.Find(key)})
	if c := saving.Find(key); c != nil {
		k.levels = append(k.levels, level{change: c})
	}
	return k
}

// WalkKeys starts a walk of the positions of the applied keys in span. Their values are empty.
func WalkKeys(db *statedb.DB, space base.Space, span base.Span, dirty, saving *Layer) *Walk {
	k := &Walk{
		window: Window{From: string(span.Start), To: string(span.End)},
		stored: db.KeySeeker(space.ID, span), shard: dirty.shardGaps(), overKeys: true,
	}
	k.shard.space = space
	k.levels = append(k.buffer[:0], level{order: dirty.ordered(space, &k.shard.steps)})
	if saving.count > 0 {
		k.levels = append(k.levels, level{order: saving.ordered(space, &k.shard.steps)})
	}
	return k
}

// All yields the names and their values. It searches afresh for each, so yield may write to an unapplied change.
// A failure of the state DB ends it early, and comes from Close.
func (k *Walk) All(yield func(string, []byte) bool) {
	for more := !k.window.empty(); more; {
		f, found := k.first(0, k.window)
		more = found && k.stored.Err() == nil && yield(f.Name, f.Value) && k.window.Pass(f.Name)
	}
}

// Close must be called once.
func (k *Walk) Close() error { return k.stored.Close() }

// first returns the first name in w that exists as seen from level i down, and remembers the gap before it.
func (k *Walk) first(i int, w Window) (Field, bool) {
	if w.empty() {
		return Field{}, false
	}
	if i == len(k.levels) {
		return k.firstStored(w)
	}
	stepsBefore := k.shard.steps
	f, found, leapt := k.search(i, w)
	if !leapt && k.shard.steps-stepsBefore < minGapSteps || k.stored.Err() != nil {
		return f, found
	}
	if found {
		w = w.until(f.Name)
	}
	if !w.empty() {
		k.remember(i, gap{w.From, w.To})
	}
	return f, found
}

// search is first without the remembering. It also reports whether it has leapt over a gap.
func (k *Walk) search(i int, w Window) (_ Field, found, leapt bool) {
	for {
		g, ahead := k.firstGap(i, w)
		if !ahead {
			f, found := k.stepThrough(i, w)
			return f, found, leapt
		}
		before, after := w.around(g)
		if f, found := k.stepThrough(i, before); found {
			return f, true, leapt
		}
		k.shard.steps += writeSteps
		w, leapt = after, true
	}
}

// stepThrough merges level i's writes in w with the levels beneath, until it comes to a name that exists.
func (k *Walk) stepThrough(i int, w Window) (Field, bool) {
	l := k.levels[i]
	for more := !w.empty(); more; {
		own, written := l.first(w)
		beneath := w
		if written {
			beneath = w.until(own.Name)
		}
		if l.change == nil || !l.change.Cleared {
			if f, found := k.first(i+1, beneath); found {
				return f, true
			}
		}
		if !written || own.Value != nil {
			return own, written
		}
		k.shard.steps += writeSteps
		more = w.Pass(own.Name)
	}
	return Field{}, false
}

// firstStored searches the state DB. Left to itself the seeker runs on past w, to the next stored name. Where that
// has been dear it is fenced in, or it would step through the very gaps that the walk leaps over.
func (k *Walk) firstStored(w Window) (Field, bool) {
	gaps := k.appliedGaps()
	k.stored.Fenced = gaps != nil && gaps.littered
	stepsBefore := k.stored.Steps()
	name, found := k.stored.First(w.From, w.To)
	steps := k.stored.Steps() - stepsBefore
	k.shard.steps += steps
	if steps >= minGapSteps {
		k.ensureAppliedGaps().littered = true
	}
	if !found {
		return Field{}, false
	}
	return Field{name, k.stored.Value()}, true
}

// unappliedGaps returns the gaps of a level above the dirty layer. It returns nil for one with too few writes to
// need any.
func (k *Walk) unappliedGaps(i int) *gapSet {
	if i >= k.applied || k.levels[i].change.Fields.many == nil {
		return nil
	}
	return &k.levels[i].change.Fields.many.gaps
}

func (k *Walk) firstGap(i int, w Window) (gap, bool) {
	gaps := k.unappliedGaps(i)
	if i == k.applied {
		if applied := k.appliedGaps(); applied != nil {
			gaps = &applied.gapSet
		}
	}
	if gaps == nil || w.empty() {
		return gap{}, false
	}
	return gaps.first(w)
}

func (k *Walk) remember(i int, g gap) {
	if gaps := k.unappliedGaps(i); gaps != nil {
		gaps.add(g)
	}
	if i == k.applied {
		gaps := k.ensureAppliedGaps()
		k.shard.change(gaps, func() { gaps.add(g) })
	}
}

// appliedGaps returns nil if there are none. They are looked up each time, since the shard may drop them.
func (k *Walk) appliedGaps() *appliedGaps {
	if k.overKeys {
		return k.shard.keys
	}
	return k.shard.fields[string(k.key)]
}

func (k *Walk) ensureAppliedGaps() *appliedGaps {
	gaps := k.appliedGaps()
	if gaps != nil {
		return gaps
	}
	gaps = new(appliedGaps)
	k.shard.bytes += gapSetOverhead + len(k.key)
	switch {
	case k.overKeys:
		k.shard.keys = gaps
	case k.shard.fields == nil:
		k.shard.fields = map[string]*appliedGaps{string(k.key): gaps}
	default:
		k.shard.fields[string(k.key)] = gaps
	}
	return gaps
}
