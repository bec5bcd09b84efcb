package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/shardctl/layout"
)

const (
	// noMachine is the build that lacks the tally machine, and lastBuild the newest that has it.
	noMachine base.Version = 0
	lastBuild base.Version = 3
)

// rollout is a run's upgrades: the operator restarts nodes with newer builds, now and then with the
// wrong one, and raises the version whenever it likes.
type rollout struct {
	// release is the build that the nodes are being given, or zero in a run without upgrades.
	release base.Version
	// asked has the version of each upgrade that was started, and complete is the highest that is
	// known to have ended.
	asked    map[uint64]base.Version
	complete base.Version
	// keys has the version under which each key was last added to.
	keys map[string]base.Version
}

// addSince is the name under which a version offers add once more.
func addSince(version base.Version) string { return fmt.Sprint(opAdd, version) }

// registered returns the machines in the node's build.
func (n *node) registered() definition.Machines {
	switch {
	case n.build == noMachine:
		return definition.Machines{}
	case n.build == base.FirstVersion && n.edition == usual:
		return n.machines
	}
	machines := n.edition.machines(&n.oracle)
	m := machines[machineName]
	add := m.Operation([]byte(opAdd))
	offer := func(name string, since base.Version) {
		op := *add
		op.Name, op.Since = name, since
		op.Run = func(store definition.Store, argument []byte) wire.Result {
			n.checkVersion(store, argument, since)
			return add.Run(store, argument)
		}
		m.Add(&op)
	}
	m.SetVersion(n.build)
	offer(opAdd, base.FirstVersion)
	for version := base.FirstVersion + 1; version <= n.build; version++ {
		offer(addSince(version), version)
	}
	return machines
}

// introduce returns the node as its build describes it to the controller.
func (n *node) introduce(machines definition.Machines) *sharddpb.Node {
	self := n.describeSelf()
	self.Machines, self.Versions, self.Fsms = slices.Sorted(maps.Keys(machines)), machines.Versions(), machines.FSMs()
	layout.Announce(self, n.newestFormat)
	return self
}

// checkVersion holds the version that an add sees to its shard's, which the oracle compares across
// replicas. It is never below the operation's, the key's last, or that of an upgrade that has ended.
func (w *world) checkVersion(store definition.Store, argument []byte, since base.Version) {
	id, _ := strconv.Atoi(string(argument)) // add refuses any other argument
	key, version := store.Key(), store.Version()
	w.oracle.onCommit(subject{key, id}, func() { w.committedUnder(callID(id), key, version, since) })
}

func (w *world) committedUnder(id callID, key string, version, since base.Version) {
	if _, again := w.oracle.executions[id]; again || w.oracle.abandoned {
		return
	}
	shard := w.oracle.running
	if least := max(since, w.rollout.keys[key], w.rollout.complete); version < least || version != shard.Version {
		w.after(0, func() {
			w.fail("call %d saw version %d in shard %d, which was at version %d and should be at %d or later", id, version, shard.Group, shard.Version, least)
		})
	}
	if w.rollout.keys == nil {
		w.rollout.keys = map[string]base.Version{}
	}
	w.rollout.keys[key] = version
}

// checkBuild fails if a node is about to run handlers for a shard that has outgrown its build.
func (n *node) checkBuild(j job.Job) {
	n.checkFormat(j)
	n.checkEdition(j)
	if run, ok := j.(*job.Run); ok && n.trial == nil && run.Group != base.ControllerGroup && run.Shard.Meta().Version > n.build {
		n.fail("%s has version %d, and runs shard %d at version %d", n.name, n.build, run.Group, run.Shard.Meta().Version)
	}
}

// install gives the node another build, and restarts it if it is running.
func (n *node) install(build base.Version) {
	if build == n.build {
		return
	}
	n.say("%s gets build %d", n.name, build)
	running := n.life != nil
	n.kill()
	n.build = build
	if running {
		n.start()
	}
}

func (w *world) startRollout() {
	if !w.chance(0.35) {
		return
	}
	w.rollout = rollout{release: base.FirstVersion + 1, asked: map[uint64]base.Version{}}
	w.cures = append(w.cures, &cure{func() {
		for _, n := range w.nodes {
			n.install(w.rollout.release)
		}
	}})
	w.advanceRollout()
	w.callNewOperations()
}

func (w *world) advanceRollout() {
	w.after(w.about(w.storm/time.Duration(4*len(w.nodes)+12)), func() {
		if w.calm {
			return
		}
		r := &w.rollout
		w.noteUpgrades()
		behind := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n.build == r.release })
		switch roll := w.rand.IntN(8); {
		case roll == 0:
			w.misinstall(base.Version(w.rand.IntN(int(r.release))))
		case roll == 1 || len(behind) == 0 && r.complete < r.release:
			w.askForUpgrade()
		case len(behind) > 0:
			pick(w.rand, behind...).install(r.release)
		case r.release < lastBuild:
			r.release++
		}
		w.advanceRollout()
	})
}

// misinstall gives some node a build that is too old, for a while.
func (w *world) misinstall(build base.Version) {
	if !w.calm {
		n := pick(w.rand, w.nodes...)
		w.reach(wrongBuildGiven)
		n.install(build)
		w.lasts(func() { n.install(w.rollout.release) })
	}
}

func (w *world) askForUpgrade() {
	version := w.rollout.release
	w.operator.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.Upgrade(&sharddpb.UpgradeRequest{RequestId: id, Machine: machineName, Version: uint32(version)}, reply)
	}, func(op *sharddpb.Operation) {
		// A node that goes back just now meets the upgrade in its log.
		w.rollout.asked[op.GetId()] = version
		if w.chance(0.4) {
			w.after(w.about(w.latency), func() { w.misinstall(version - 1) })
		}
	})
}

func (w *world) noteUpgrades() {
	for _, n := range w.operator.serving() {
		for _, op := range operations(n.life.host.Controller()) {
			if version := w.rollout.asked[op.GetId()]; version > w.rollout.complete && op.GetState() == sharddpb.Operation_STATE_DONE {
				w.rollout.complete = version
				if !w.calm {
					w.reach(upgradeEnded)
				}
			}
		}
	}
}

// callNewOperations is a client that does not wait for the upgrade.
func (w *world) callNewOperations() {
	w.after(w.about(w.think), func() {
		if !w.calm {
			since := pick(w.rand, base.FirstVersion+1, w.rollout.release)
			pick(w.rand, w.clients...).addAs(since, keyName(w.rand.IntN(w.keys)), func(bool) { w.callNewOperations() })
		}
	})
}

// addAs adds to a key with the command that came with a version. Once the upgrade to that version has
// ended, nothing may refuse it as unknown: not even a node with an older build.
func (c *client) addAs(since base.Version, key string, then func(answered bool)) {
	id, owed := c.begin(opAdd, key), since <= c.rollout.complete
	request := route.Request{Kind: route.Command, Space: spaceName, Machine: machineName, Operation: addSince(since), Key: key,
		Argument: strconv.AppendInt(nil, int64(id), 10)}
	c.history.working++
	c.call(request, c.patience, func(outcome route.Outcome) {
		c.history.working--
		if owed && refusal.Is(outcome.Err, refusal.UnknownOperation) {
			c.fail("call %d was refused after the upgrade to version %d: %v", id, since, outcome.Err)
		}
		then(c.finish(id, outcome.Result, outcome.Err))
	})
}

// finishRollout upgrades to the last release, and calls its command.
func (w *world) finishRollout() {
	r := &w.rollout
	if r.release == 0 {
		return
	}
	var asked time.Duration
	w.within("upgrade the machine", func() bool {
		w.noteUpgrades()
		if r.complete < r.release && w.now-asked > w.electionTimeout() {
			asked = w.now
			w.askForUpgrade()
		}
		return r.complete == r.release
	})
	done := false
	var try func(bool)
	try = func(answered bool) {
		done = answered
		if !done {
			w.after(w.about(w.think), func() { w.clients[0].addAs(r.release, keyName(w.rand.IntN(w.keys)), try) })
		}
	}
	try(false)
	w.within("call the newest command", func() bool { return done })
}
