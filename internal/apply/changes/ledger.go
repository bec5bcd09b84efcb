package changes

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// Ledger says which changes a shard holds, and which it has lost. Copies share their slices, so its methods replace
// those and never modify them.
type Ledger struct {
	Setting
	// eras is in order of time for any one position.
	eras []era
	// open is the latest bucket, for the shard's present span. It has no revision if the eras account for all of it.
	open   mark
	breaks []historyBreak
}

// mark says that a bucket has changes, of which the last has that revision.
type mark struct {
	// end is a time by which the changes were made, and bucket is the name under which they are stored. The two differ
	// only after the setting has been lowered: that brings ends forward, while a position's names must go on rising.
	bucket, end base.Time
	revision    base.Revision
	bytes       uint64
}

// era is what a shard wrote while it had one span. Shards that merge have revisions that are far apart, so one list for
// both would make the cursors of the quieter one seem too old.
type era struct {
	span base.Span
	// floor is the revision up to which changes are gone, or were never kept.
	floor base.Revision
	marks []mark
}

// Expired is one bucket of a span, whose changes are to be deleted.
type Expired struct {
	Bucket base.Time
	Span   base.Span
}

// AllBuckets stands, in an Expired, for every bucket that is stored.
const AllBuckets base.Time = -1

// Set takes a setting, unless the ledger has a later one. The shard has that span, revision and time.
func (l *Ledger) Set(s Setting, span base.Span, revision base.Revision, now base.Time) (expired []Expired) {
	switch {
	case s.Serial <= l.Serial:
		return nil
	case !s.Keeps():
		expired = l.expire(span, l.open.bucket)
		l.eras = nil
	case !l.Keeps():
		l.eras = []era{{span: span, floor: revision}}
	}
	l.Setting = s
	if s.Keeps() {
		l.endBy(s.bucketOf(now))
	}
	return expired
}

// endBy shortens the buckets that an earlier setting has made longer, so that their changes expire on time.
func (l *Ledger) endBy(end base.Time) {
	l.open.end = min(l.open.end, end)
	l.eras = slices.Clone(l.eras)
	for i := range l.eras {
		marks := slices.Clone(l.eras[i].marks)
		for j := range marks {
			marks[j].end = min(marks[j].end, end)
		}
		l.eras[i].marks = marks
	}
}

// Add accounts for a change of that many bytes, and returns its bucket.
func (l *Ledger) Add(span base.Span, now base.Time, revision base.Revision, bytes int) base.Time {
	if now >= l.open.end {
		l.closeBucket(span)
		l.open.end = l.bucketOf(now)
		l.open.bucket = max(l.open.end, l.open.bucket+1)
	}
	l.open.revision, l.open.bytes = revision, l.open.bytes+uint64(bytes)
	return l.open.bucket
}

// closeBucket moves the open mark to the era of the shard's present span.
func (l *Ledger) closeBucket(span base.Span) {
	if l.open.revision == 0 {
		return
	}
	l.eras = slices.Clone(l.eras)
	if len(l.eras) == 0 || l.eras[len(l.eras)-1].span != span {
		l.eras = append(l.eras, era{span: span})
	}
	last := &l.eras[len(l.eras)-1]
	last.marks = append(slices.Clip(last.marks), l.open)
	l.open = mark{bucket: l.open.bucket, end: l.open.end}
}

// NextExpiry returns the shard's time at which its oldest bucket expires, or zero if it has none.
func (l *Ledger) NextExpiry() base.Time {
	var oldest base.Time
	if l.open.revision != 0 {
		oldest = l.open.end
	}
	for _, e := range l.eras {
		if len(e.marks) > 0 && (oldest == 0 || e.marks[0].end < oldest) {
			oldest = e.marks[0].end
		}
	}
	if oldest == 0 {
		return 0
	}
	return oldest.Add(l.Keep + l.grace())
}

// Expire drops the buckets whose time has come.
func (l *Ledger) Expire(span base.Span, now base.Time) []Expired {
	if next := l.NextExpiry(); next == 0 || next > now {
		return nil
	}
	return l.expire(span, now.Add(-l.Keep-l.grace()))
}

// expire drops the buckets that end by last.
func (l *Ledger) expire(span base.Span, last base.Time) (expired []Expired) {
	if l.open.end <= last {
		l.closeBucket(span)
	}
	var eras []era
	for _, e := range l.eras {
		for ; len(e.marks) > 0 && e.marks[0].end <= last; e.marks = e.marks[1:] {
			e.floor = max(e.floor, e.marks[0].revision)
			expired = append(expired, Expired{e.marks[0].bucket, e.span})
		}
		outdone := func(old era) bool { return len(old.marks) == 0 && old.floor <= e.floor && e.span.Covers(old.span) }
		eras = append(slices.DeleteFunc(eras, outdone), e)
	}
	l.eras = eras
	return expired
}

// Clip returns the ledger of a part of the shard's span.
func (l Ledger) Clip(span base.Span) Ledger {
	all, breaks := l.eras, l.breaks
	l.eras, l.breaks = nil, nil
	for _, e := range all {
		if e.span.Overlaps(span) {
			l.eras = append(l.eras, era{e.span.Intersect(span), e.floor, slices.Clone(e.marks)})
		}
	}
	for _, b := range breaks {
		if b.span.Overlaps(span) {
			b.span = b.span.Intersect(span)
			l.breaks = append(l.breaks, b)
		}
	}
	return l
}

// Split returns the ledgers of a split's halves. It takes each half to have half the bytes of an era that they share.
func (l Ledger) Split(leftSpan, rightSpan base.Span) (left, right Ledger) {
	left, right = l.Clip(leftSpan), l.Clip(rightSpan)
	left.open.bytes, right.open.bytes = l.open.bytes/2, l.open.bytes/2
	onLeft, onRight := left.eras, right.eras
	for _, e := range l.eras {
		inLeft, inRight := e.span.Overlaps(leftSpan), e.span.Overlaps(rightSpan)
		for i := 0; inLeft && inRight && i < len(e.marks); i++ {
			onLeft[0].marks[i].bytes /= 2
			onRight[0].marks[i].bytes /= 2
		}
		if inLeft {
			onLeft = onLeft[1:]
		}
		if inRight {
			onRight = onRight[1:]
		}
	}
	return left, right
}

// Side is one of two shards that merge.
type Side struct {
	Ledger
	Span     base.Span
	Revision base.Revision
	Now      base.Time
}

// Merge returns the ledger of two neighbours. Each first takes the other's setting, if that is the later.
func Merge(left, right Side) (Ledger, []Expired) {
	expired := left.Set(right.Setting, left.Span, left.Revision, left.Now)
	expired = append(expired, right.Set(left.Setting, right.Span, right.Revision, right.Now)...)
	left.closeBucket(left.Span)
	right.closeBucket(right.Span)
	// A bucket that ends early takes no more changes, since the two sides may give its name different ends.
	open := mark{bucket: max(left.open.bucket, right.open.bucket)}
	if left.open.end == left.open.bucket && right.open.end == right.open.bucket {
		open.end = open.bucket
	}
	return Ledger{
		Setting: left.Setting, open: open,
		eras: slices.Concat(left.eras, right.eras), breaks: slices.Concat(left.breaks, right.breaks),
	}, expired
}

// Bytes is about the size of the changes that are kept.
func (l *Ledger) Bytes() uint64 {
	bytes := l.open.bytes
	for _, e := range l.eras {
		for _, m := range e.marks {
			bytes += m.bytes
		}
	}
	return bytes
}

// uniform returns the start of span that no era covers only in part. There, the marks of all eras form one sequence.
func (l *Ledger) uniform(span base.Span) base.Span {
	for _, e := range l.eras {
		for _, edge := range [...]base.Position{e.span.Start, e.span.End} {
			if edge > span.Start && span.Contains(edge) {
				span.End = edge
			}
		}
	}
	return span
}

// markAfter returns the first mark above a revision at a position. Its revision is zero if there is none.
func (l *Ledger) markAfter(at base.Position, revision base.Revision) mark {
	for _, e := range l.eras {
		if i := slices.IndexFunc(e.marks, func(m mark) bool { return m.revision > revision }); i >= 0 && e.span.Contains(at) {
			return e.marks[i]
		}
	}
	if l.open.revision > revision {
		return l.open
	}
	return mark{}
}

// oldest returns the revision after which a new reader starts at a position. It passes over the buckets that are in
// their time of grace.
func (l *Ledger) oldest(at base.Position, now base.Time) (revision base.Revision) {
	for _, e := range l.eras {
		if e.span.Contains(at) {
			revision = max(revision, e.floor)
		}
	}
	for {
		next := l.markAfter(at, revision)
		if next.revision == 0 || next.end.Add(l.Keep) > now {
			return revision
		}
		revision = next.revision
	}
}

// tooOld reports whether a change that a reader has yet to get may be gone.
func (l *Ledger) tooOld(p wire.Progress) bool {
	return !p.Unseen && slices.ContainsFunc(l.eras, func(e era) bool { return e.floor > p.Revision && e.span.Overlaps(p.Span) })
}

// LedgerOf is the inverse of Proto.
func LedgerOf(p *pb.Ledger) Ledger {
	markOf := func(m *pb.Ledger_Mark) mark {
		return mark{base.Time(m.GetBucket()), base.Time(m.GetBucket() - m.GetEarlyUs()), base.Revision(m.GetRevision()), m.GetBytes()}
	}
	l := Ledger{Setting: SettingOf(p.GetKeeping()), open: markOf(p.GetOpen())}
	for _, stored := range p.GetEras() {
		e := era{span: base.Span{Start: base.Position(stored.GetStart()), End: base.Position(stored.GetEnd())}, floor: base.Revision(stored.GetFloor())}
		for _, m := range stored.GetMarks() {
			e.marks = append(e.marks, markOf(m))
		}
		l.eras = append(l.eras, e)
	}
	for _, stored := range p.GetBreaks() {
		l.breaks = append(l.breaks, breakOf(stored))
	}
	return l
}

// Proto returns the stored form, which is nil for the zero Ledger.
func (l *Ledger) Proto() *pb.Ledger {
	if l.Serial == 0 && len(l.breaks) == 0 {
		return nil
	}
	p := &pb.Ledger{Keeping: l.Keeping(), Open: l.open.proto()}
	for _, e := range l.eras {
		stored := &pb.Ledger_Era{Start: []byte(e.span.Start), End: []byte(e.span.End), Floor: uint64(e.floor)}
		for _, m := range e.marks {
			stored.Marks = append(stored.Marks, m.proto())
		}
		p.Eras = append(p.Eras, stored)
	}
	for _, b := range l.breaks {
		p.Breaks = append(p.Breaks, b.proto())
	}
	return p
}

func (m mark) proto() *pb.Ledger_Mark {
	return &pb.Ledger_Mark{Bucket: int64(m.bucket), EarlyUs: int64(m.bucket - m.end), Revision: uint64(m.revision), Bytes: m.bytes}
}
