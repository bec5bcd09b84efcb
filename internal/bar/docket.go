package bar

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// maxIncidents bounds the incidents of one node that wait for the controller. The oldest make room.
const maxIncidents = 64

// Cluster is what a Docket needs to know beyond the rows.
type Cluster interface {
	NodeName(base.NodeID) string
	// Moot reports whether a suspect can do no more harm: its space is gone, or no node runs its build.
	Moot(*pb.Suspect) bool
}

// Docket is one node's knowledge of bars: the recorded rows, and the incidents that they do not count yet.
type Docket struct {
	self  base.NodeID
	build Build
	// pending holds each node's incidents, in their order.
	pending map[base.NodeID][]*pb.Incident

	// These are as of the last Review. amended is the rows that pending incidents change or add.
	amended []*pb.BarRow
	bars    []Bar
	set     *Set
	// reviewAt is when the next bar lapses, or zero. stale is set if incidents have come since.
	reviewAt base.Time
	stale    bool
	// reviewed is the time of the Review. A clock that is put back before it revives the bars that it saw lapse.
	reviewed base.Time
}

// NewDocket returns a node's docket, which knows of nothing yet.
func NewDocket(self base.NodeID, build Build) *Docket {
	return &Docket{self: self, build: build, pending: map[base.NodeID][]*pb.Incident{}, stale: true}
}

// Merge returns one node's incidents with more of them added: in order, each once, and no more than are kept.
func Merge(incidents []*pb.Incident, more ...*pb.Incident) []*pb.Incident {
	merged := slices.Clone(incidents)
	for _, incident := range more {
		i, known := slices.BinarySearchFunc(merged, incident, func(a, b *pb.Incident) int { return compareIDs(a.GetId(), b.GetId()) })
		if !known {
			merged = slices.Insert(merged, i, incident)
		}
	}
	return merged[max(0, len(merged)-maxIncidents):]
}

// Report takes incidents of this node.
func (d *Docket) Report(incidents ...*pb.Incident) {
	d.pending[d.self], d.stale = Merge(d.pending[d.self], incidents...), true
}

// Own returns this node's incidents that are not recorded yet. The caller must not change them.
func (d *Docket) Own() []*pb.Incident { return d.pending[d.self] }

// Pending returns every node's incidents that are not recorded yet. The caller must not change them.
func (d *Docket) Pending() (incidents []*pb.Incident) {
	for _, node := range slices.Sorted(maps.Keys(d.pending)) {
		incidents = append(incidents, d.pending[node]...)
	}
	return incidents
}

// Hear takes the incidents that a peer tells of. It keeps their ages and not their times, since the peer's clock may be wrong.
func (d *Docket) Hear(told *pb.Incidents, now base.Time) {
	heard := map[base.NodeID][]*pb.Incident{}
	for _, incident := range told.GetIncidents() {
		node := base.NodeID(incident.GetId().GetNode())
		incident = proto.CloneOf(incident)
		incident.Time = int64(now) - max(0, told.GetNow()-incident.GetTime())
		heard[node] = append(heard[node], incident)
	}
	for node, incidents := range heard { // unordered: each node's incidents are dealt with alone.
		known := d.pending[node]
		d.pending[node] = Merge(known, incidents...)
		d.stale = d.stale || !slices.Equal(known, d.pending[node])
	}
}

// Due reports whether a Review could find anything new, even though the rows and the cluster are as they were.
func (d *Docket) Due(now base.Time) bool {
	return d.stale || d.reviewAt != 0 && now >= d.reviewAt || now < d.reviewed
}

// Review forgets the incidents that the recorded rows count, and works out which bars are in force.
func (d *Docket) Review(recorded []*pb.BarRow, cluster Cluster, now base.Time) {
	rows := slices.Clone(recorded)
	places := map[suspect]int{}
	for i, row := range rows {
		places[suspectOf(row.GetSuspect())] = i
	}
	d.dropPending(func(incident *pb.Incident) bool {
		i, found := places[suspectOf(incident.GetSuspect())]
		return found && counts(rows[i], incident.GetId()) || cluster.Moot(incident.GetSuspect())
	})
	d.amended = nil
	for incident := range d.inTimeOrder {
		who := suspectOf(incident.GetSuspect())
		i, found := places[who]
		if !found {
			i, places[who] = len(rows), len(rows)
			rows = append(rows, &pb.BarRow{Suspect: incident.GetSuspect()})
		}
		if !slices.Contains(d.amended, rows[i]) {
			rows[i] = proto.CloneOf(rows[i])
			d.amended = append(d.amended, rows[i])
		}
		judge(rows[i], incident)
	}
	d.enforce(rows, cluster, now)
}

func (d *Docket) dropPending(done func(*pb.Incident) bool) {
	for node, incidents := range d.pending { // unordered: each node's incidents are dealt with alone.
		d.pending[node] = slices.DeleteFunc(slices.Clone(incidents), done)
		if len(d.pending[node]) == 0 {
			delete(d.pending, node)
		}
	}
}

// inTimeOrder yields the pending incidents, earliest first, except that each node's stay in their own order.
func (d *Docket) inTimeOrder(yield func(*pb.Incident) bool) {
	var queues [][]*pb.Incident
	for _, node := range slices.Sorted(maps.Keys(d.pending)) {
		queues = append(queues, d.pending[node])
	}
	for len(queues) > 0 {
		first := 0
		for i, queue := range queues {
			if queue[0].GetTime() < queues[first][0].GetTime() {
				first = i
			}
		}
		if !yield(queues[first][0]) {
			return
		}
		queues[first] = queues[first][1:]
		queues = slices.DeleteFunc(queues, func(queue []*pb.Incident) bool { return len(queue) == 0 })
	}
}

func (d *Docket) enforce(rows []*pb.BarRow, cluster Cluster, now base.Time) {
	d.bars, d.reviewAt, d.stale, d.reviewed = nil, 0, false, now
	for _, row := range rows {
		if !inForce(row, now) || cluster.Moot(row.GetSuspect()) {
			continue
		}
		node := cluster.NodeName(base.NodeID(row.GetNode()))
		d.bars = append(d.bars, Bar{BarRow: row, Call: CallOf(row.GetSuspect()), Why: why(row.GetHarm(), node)})
		if until := base.Time(row.GetUntil()); until != 0 {
			d.reviewAt = min(until, cmp.Or(d.reviewAt, until))
		}
	}
	slices.SortStableFunc(d.bars, func(a, b Bar) int { return cmp.Compare(a.GetTime(), b.GetTime()) })
	markEveryKey(d.bars)
	d.set = newSet(d.bars, d.build)
}

// Bars returns the bars that are in force for any build, oldest first. The caller must not change them.
func (d *Docket) Bars() []Bar { return d.bars }

// Set returns the bars that this node obeys.
func (d *Docket) Set() *Set { return d.set }
