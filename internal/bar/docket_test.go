package bar

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

const thisBuild Build = 7

var boom = Call{Space: 2, Operation: "boom", Key: "k"}

// court is node 1's docket, and the controller's table.
type court struct {
	*Docket
	t       *testing.T
	now     base.Time
	rows    []*pb.BarRow
	serial  uint64
	retired Build
}

func newCourt(t *testing.T) *court { return &court{Docket: NewDocket(1, thisBuild), t: t, now: 1e15} }

func (c *court) NodeName(id base.NodeID) string { return fmt.Sprint("n", id) }
func (c *court) Moot(s *pb.Suspect) bool        { return Build(s.GetBuild()) == c.retired }

// incident returns news from a node whose clock is a year behind.
func (c *court) incident(node base.NodeID, harm pb.Harm, suspect *pb.Suspect) *pb.Incidents {
	c.serial++
	now, id := int64(c.now.Add(-365*24*time.Hour)), &pb.IncidentID{Node: uint64(node), Boot: c.serial}
	return &pb.Incidents{Now: now, Incidents: []*pb.Incident{{Id: id, Suspect: suspect, Harm: harm, Time: now}}}
}

func (c *court) hear(node base.NodeID, harm pb.Harm, call Call) {
	c.Hear(c.incident(node, harm, call.Suspect(thisBuild)), c.now)
	c.pass(0)
}

func (c *court) pass(d time.Duration) {
	c.now = c.now.Add(d)
	if c.Due(c.now) {
		c.Review(c.rows, c, c.now)
	}
}

func (c *court) write(rows ...*pb.BarRow) {
	for _, row := range rows {
		if row.GetSlot() == uint64(len(c.rows)) {
			c.rows = append(c.rows, nil)
		}
		c.rows[row.GetSlot()] = row
	}
	c.Review(c.rows, c, c.now)
}

func (c *court) record() { c.write(c.Unrecorded(c.rows)...) }

func (c *court) want(call Call, barred bool) {
	c.t.Helper()
	if why := c.Set().Refuses(call.Space, call.Operation, call.Timer, []byte(call.Key)); (why != "") != barred {
		c.t.Fatalf("%v: the refusal is %q, want barred=%v", call, why, barred)
	}
}

func TestProvenHarmBarsOneCallUntilItIsLifted(t *testing.T) {
	for _, harm := range []pb.Harm{pb.Harm_HARM_CRASH, pb.Harm_HARM_HANG} {
		c := newCourt(t)
		news := c.incident(2, harm, boom.Suspect(thisBuild))
		c.Hear(news, c.now)
		c.pass(0)
		c.want(boom, true)
		c.record()
		c.pass(1000 * time.Hour)
		c.want(boom, true)
		for _, innocent := range []Call{
			{Space: 3, Operation: "boom", Key: "k"}, {Space: 2, Operation: "get", Key: "k"},
			{Space: 2, Operation: "boom", Key: "l"}, {Space: 2, Operation: "boom", Key: "k", Timer: true},
		} {
			c.want(innocent, false)
		}
		c.write(Lifted(c.rows[0], c.now))
		c.Hear(news, c.now)
		c.pass(0)
		c.want(boom, false)
	}
}

func TestUnexplainedDeathsBarForLongerEachTime(t *testing.T) {
	for _, recorded := range []bool{false, true} {
		c := newCourt(t)
		news := c.incident(2, pb.Harm_HARM_DEATH, boom.Suspect(thisBuild))
		for range 3 {
			c.Hear(news, c.now)
			c.pass(0)
		}
		c.want(boom, false)
		for _, term := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
			c.hear(3, pb.Harm_HARM_DEATH, boom)
			c.hear(4, pb.Harm_HARM_DEATH, boom) // It died at about the same time, which is no recurrence.
			if recorded {
				c.record()
			}
			c.pass(term - time.Second)
			c.want(boom, true)
			c.pass(time.Second)
			c.want(boom, false)
		}
		c.pass(suspicionLife + time.Second)
		c.hear(3, pb.Harm_HARM_DEATH, boom)
		c.want(boom, false)
	}
}

func TestBarOfAHandlerThatWasOnlySlowLapses(t *testing.T) {
	c := newCourt(t)
	c.hear(2, pb.Harm_HARM_HANG, boom)
	c.hear(2, pb.Harm_HARM_DELAY, boom)
	c.want(boom, true)
	c.pass(firstTerm)
	c.want(boom, false)
}

func TestBarThatLapsedByAWrongClockHoldsOnceTheClockIsRight(t *testing.T) {
	c := newCourt(t)
	c.hear(2, pb.Harm_HARM_HANG, boom)
	c.hear(2, pb.Harm_HARM_DELAY, boom)
	c.record()
	c.pass(16 * time.Hour)
	c.want(boom, false)
	c.pass(-16 * time.Hour)
	c.want(boom, true)
}

func TestBarHoldsOnlyForItsBuild(t *testing.T) {
	c := newCourt(t)
	c.Hear(c.incident(2, pb.Harm_HARM_CRASH, boom.Suspect(thisBuild+1)), c.now)
	c.pass(0)
	c.record()
	c.want(boom, false)
	if len(c.Bars()) != 1 {
		t.Fatalf("%d bars are listed while a node runs that build, want 1", len(c.Bars()))
	}
	c.retired = thisBuild + 1
	c.write()
	if len(c.Bars()) != 0 {
		t.Fatal("the bar outlived its build")
	}
}

func TestEntryIsBarredOnceOneNodeHasDiedInItTwice(t *testing.T) {
	c, entry := newCourt(t), Call{Space: 2, Operation: "boom", Key: "k", Shard: 5, Entry: 40}
	for node := range base.NodeID(3) {
		c.hear(node+2, pb.Harm_HARM_DEATH, entry)
	}
	if why := c.Set().Parks(5, 39); why != "" {
		t.Fatalf("one loss of power parks the shard: %s", why)
	}
	c.hear(2, pb.Harm_HARM_DEATH, entry)
	c.pass(1000 * time.Hour)
	if why := c.Set().Parks(5, 30); !strings.Contains(why, `entry 40 holds operation boom on key "k"`) {
		t.Fatalf("the reason to park is %q", why)
	}
	if why := c.Set().Parks(5, 40) + c.Set().Parks(6, 30); why != "" {
		t.Fatalf("a replica that will not meet the entry is parked: %s", why)
	}
}

func TestHandlerThatHarmsOnManyKeysIsBarredOnAll(t *testing.T) {
	c := newCourt(t)
	for i := range maxKeys {
		c.want(boom, false)
		c.hear(2, pb.Harm_HARM_HANG, Call{Space: 2, Operation: "boom", Key: fmt.Sprint(i)})
	}
	c.want(boom, true)
	c.want(Call{Space: 2, Operation: "get", Key: "k"}, false)
}

func TestFullTableKeepsItsBars(t *testing.T) {
	c := newCourt(t)
	c.hear(2, pb.Harm_HARM_CRASH, boom)
	for i := range 2 * maxRows {
		c.pass(time.Second)
		c.hear(2, pb.Harm_HARM_DEATH, Call{Space: 2, Operation: "get", Key: fmt.Sprint(i)})
		if i%10 == 0 {
			c.record()
		}
	}
	c.record()
	c.want(boom, true)
	if len(c.rows) != maxRows || len(c.pending) != 0 {
		t.Fatalf("there are %d rows, and %d nodes have incidents left", len(c.rows), len(c.pending))
	}
}
