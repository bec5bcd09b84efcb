package shardctl

import (
	"fmt"

	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// kinds holds the rules of each kind of operation that takes more than one write. A new kind is a row
// here, and a file that has its request, its rules and its driver.
var kinds = map[layout.Kind]kindRules{
	layout.KindCreate:   createRules,
	layout.KindRestore:  restoreRules,
	layout.KindDrop:     dropRules,
	layout.KindSplit:    splitRules,
	layout.KindMerge:    mergeRules,
	layout.KindMove:     moveRules,
	layout.KindTransfer: transferRules,
	layout.KindUpgrade:  upgradeRules,
	layout.KindSet:      setRules,
	layout.KindDrain:    drainRules,
	layout.KindRemove:   drainRules,
	layout.KindReplace:  drainRules,
}

// kindRules is what the rest of the controller needs to know about one kind of operation.
type kindRules struct {
	// drive returns the driver of an operation that this leader has not seen before. The operation may be
	// at any step, since an earlier leader may have started it.
	drive func(*run) driver

	// committed reports whether an operation can no longer be given up, and tooLate tells an operator why.
	// If committed is nil, it always can.
	committed func(*layout.Layout, layout.Operation) bool
	tooLate   string
	// undoes says that an operation that is given up runs on, until its driver has taken its steps back.
	undoes bool

	// A kind that changes the spans of shards has applied and record. The first reports whether the shards
	// have made a change that the layout lacks, and the second writes all the rows of that change.
	applied func(*observe.View, layout.Operation) bool
	record  func(*observe.View, *layout.Draft, layout.Operation)
}

func alwaysCommitted(*layout.Layout, layout.Operation) bool { return true }

// driver carries one operation through. What it remembers is lost with the leader, so all that safety
// depends on is in the operation's row.
type driver interface {
	// advance sends the operation's orders, and returns the row that is to replace it, or op itself.
	advance(d *layout.Draft, op layout.Operation) layout.Operation
	// progress returns what the operation waits for, and how many of its steps are done.
	progress() (step string, done int)
}

// env is what an operation is given, both to plan it and to drive it.
type env struct {
	*observe.View
	orders     *orders
	keepers    *keepers
	balancer   *balancer
	admissions *admissions
	// wake asks for another round of decisions.
	wake func()
}

// run is the part that all drivers have in common.
type run struct {
	*env
	// began is when this leader first saw the operation.
	began observe.Tick
	step  string
	done  int
}

func (r *run) progress() (step string, done int) { return r.step, r.done }

// waiting sets the operation's progress, for those who watch.
func (r *run) waiting(done int, format string, args ...any) {
	r.done, r.step = done, fmt.Sprintf(format, args...)
}
