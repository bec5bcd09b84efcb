package sim

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/recovery"
	"github.com/shardd/shardd/internal/recovery/salvage"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// idGap stands for recovery.IDGap, since the oracle walks every group ID.
const idGap = 20

// disaster takes a story through a recovery, and holds the result against what the oracle saw.
type disaster struct {
	*story
	lost []*node
	// interruptions is the chance that a call of the coordinator's fails, or its callee crashes.
	interruptions float64

	// floors is the highest count of each key that a survivor had applied.
	floors map[string]int
	// forgotten is the keys that may have lost writes.
	forgotten []string
	begun     bool
}

// destroy kills nodes for good.
func (s *story) destroy(lost ...*node) *disaster {
	for _, n := range lost {
		n.kill()
	}
	return &disaster{story: s, lost: lost, floors: map[string]int{}}
}

func (d *disaster) survivors() []*node {
	return slices.DeleteFunc(slices.Clone(d.nodes), func(n *node) bool { return slices.Contains(d.lost, n) })
}

// recover repeats the request until it is done, and then has empty nodes take the lost ones' places.
func (d *disaster) recover() (report *sharddpb.RecoverResponse) {
	d.rules = nil
	d.measureFloors()
	request := &sharddpb.RecoverRequest{}
	for _, n := range d.lost {
		request.Lost = append(request.Lost, strconv.Itoa(int(n.id)))
	}
	for steps := 0; report == nil || report.GetUnfinished(); steps++ {
		var err error
		report, err = recovery.Step(request, d.inventory(pick(d.rand, d.survivors()...)), d, idGap)
		d.expect(steps < 50 && (err == nil || d.interruptions > 0), "the recovery does not finish: %v", err)
		// A real node's halt closes its connections. Here the frames on their way must run out.
		d.pass(d.tuning.Tick)
	}
	d.say("recovered: %v", report)
	for _, shard := range report.GetShards() {
		d.reach(event.Rare("recovered " + shard.GetFate().String()))
	}
	d.within("write and read every key before any node is replaced", d.probeKeys())
	for _, n := range d.lost {
		n.id, n.fs = n.id+wipedIDStep, vfs.NewCrashableMem()
		n.start()
	}
	d.stopWorkers()
	d.forgetHistory()
	return report
}

func countQuery(key string) []byte {
	return wire.AppendCall(wire.BeginSection(nil, base.ClientID{}, 0), 0, 0, opCount, key, []byte("{}"))
}

// countIn returns zero if the results are a refusal.
func countIn(results []byte) int {
	result, _, _ := wire.NextResult(results)
	count, _ := strconv.Atoi(string(result.Value))
	return count
}

// measureFloors reads the keys that are never reset from every replica that answers.
func (d *disaster) measureFloors() {
	for _, n := range d.survivors() {
		for group := base.ControllerGroup + 1; group <= d.oracle.lastGroup; group++ {
			for i := 0; i < d.keys && n.life != nil; i += 2 {
				parcel := &sharddpb.Parcel{Shard: uint64(group), Machine: machineName, Queries: countQuery(keyName(i)), Read: sharddpb.Read_READ_STALE}
				n.do(n.life, func() {
					n.life.host.Submit(wire.Vetted{Parcel: parcel}, func(receipt *sharddpb.Receipt) {
						d.floors[keyName(i)] = max(d.floors[keyName(i)], countIn(receipt.GetResults()))
					})
				})
			}
		}
	}
	d.pass(20 * d.syncTime)
}

// withDisk lends a node's disk, which for a halted one is open only meanwhile.
func (d *disaster) withDisk(n *node, use func(*disk.Disk)) {
	if n.life != nil {
		use(n.life.disk)
		return
	}
	store, err := disk.Open(disk.Options{FS: n.fs, Dir: "data", Name: n.name, Small: true})
	d.must(err)
	use(store)
	survived := n.fs.CrashClone(vfs.CrashCloneCfg{})
	d.must(store.Close())
	n.fs = survived
}

func (d *disaster) inventory(n *node) (inventory *pb.Inventory) {
	d.withDisk(n, func(store *disk.Disk) {
		var err error
		inventory, err = salvage.Survey(store)
		d.must(err)
	})
	if inventory.Node, inventory.Time = n.describeSelf(), int64(n.wall.at(d.now)); n.life != nil {
		inventory.Heard = n.life.host.Controller().Layout()
	}
	for _, peer := range d.nodes {
		inventory.Peers = append(inventory.Peers, peer.describeSelf())
	}
	return inventory
}

func (d *disaster) Survey(nodes []*sharddpb.Node) (inventories []*pb.Inventory, _ error) {
	for _, described := range nodes {
		if n := d.byID(base.NodeID(described.GetId())); n != nil && !slices.Contains(d.lost, n) {
			inventories = append(inventories, d.inventory(n))
		}
	}
	return inventories, nil
}

var errInterrupted = errors.New("interrupted")

func (d *disaster) Halt(described *sharddpb.Node, order *pb.HaltOrder) error {
	if d.chance(d.interruptions) {
		return errInterrupted
	}
	n := d.byID(base.NodeID(described.GetId()))
	var heard *pb.Layout
	if n.life != nil {
		heard = n.life.host.Controller().Layout()
	}
	n.kill()
	n.delays = nil
	d.withDisk(n, func(store *disk.Disk) { d.must(salvage.Halt(store, order, heard)) })
	return nil
}

func (d *disaster) Refound(described *sharddpb.Node, plan *pb.RecoveryPlan) error {
	n := d.byID(base.NodeID(described.GetId()))
	d.expect(n.life == nil, "%s was given a plan while it ran", n.name)
	d.withDisk(n, func(store *disk.Disk) { d.must(salvage.Accept(store, plan)) })
	if d.chance(d.interruptions) {
		d.reach("recovery interrupted")
		return errInterrupted
	}
	if !d.begun {
		d.begun = true
		delete(d.oracle.groups, base.ControllerGroup)
	}
	d.withDisk(n, func(store *disk.Disk) {
		// This oracle only takes notes: its world never runs, so it fails nothing.
		replay := newOracle(&world{})
		d.must(salvage.Refound(store, d.machinesFor(&replay)))
		for id, facts := range d.oracle.effects.made {
			if log := d.onDisk(n, id.group); facts.logged && id.entry.Index > log.base.Index && log.holds(id.entry) {
				maps.Copy(replay.executions, facts.executions)
			}
		}
		states, err := store.State.States()
		d.must(err)
		for group := range d.oracle.lastGroup {
			if !slices.Contains(plan.GetUntouched(), uint64(group+1)) {
				*d.onDisk(n, group+1) = stored{}
			}
		}
		for _, group := range slices.Sorted(maps.Keys(states)) {
			if meta := apply.MetaOf(states[group]); !slices.Contains(plan.GetUntouched(), uint64(group)) {
				d.oracle.saved(n.id, meta, store)
				d.checkPiece(store, meta, plan, replay.executions)
			}
		}
		d.oracle.noOverlap(n.id)
		d.checkNoStrayKeys(store, states)
	})
	n.start()
	return nil
}

func (d *disaster) countOnDisk(store *disk.Disk, meta apply.Meta, key string) int {
	answer, err := apply.New(meta, d.machines[machineName]).Query(store.State, countQuery(key), meta.Time)
	d.must(err)
	return countIn(answer.Results)
}

// checkNoStrayKeys fails if a node keeps a key that none of its shards owns.
func (d *disaster) checkNoStrayKeys(store *disk.Disk, states map[base.GroupID]*pb.ShardState) {
	all := apply.Meta{Descriptor: base.Descriptor{Space: base.Space{ID: base.ControllerSpace + 1}}, Version: base.FirstVersion}
	for i := range d.keys {
		owned := slices.ContainsFunc(slices.Collect(maps.Values(states)), func(state *pb.ShardState) bool {
			shard := wire.DescriptorOf(state.GetShard())
			return shard.Space.ID == all.Space.ID && shard.Span.Contains(base.Position(keyName(i)))
		})
		d.expect(owned || d.countOnDisk(store, all, keyName(i)) == 0, "key %q was left on %s, in no shard", keyName(i), store.Identity().Name)
	}
}

// checkPiece holds a new shard to its fate. One that is whole has all that ever ran. One that is not
// has all that a survivor had applied, and the oracle forgets the rest but for its revisions.
func (d *disaster) checkPiece(store *disk.Disk, meta apply.Meta, plan *pb.RecoveryPlan, replayed map[callID]execution) {
	o, whole := &d.oracle, false
	for _, shard := range plan.GetReport().GetShards() {
		whole = whole || base.GroupID(shard.GetId()) == meta.Group && shard.GetFate() == sharddpb.RecoveredShard_FATE_WHOLE
	}
	inOrder := slices.SortedFunc(maps.Keys(replayed), func(a, b callID) int {
		return cmp.Or(cmp.Compare(replayed[a].revision, replayed[b].revision), cmp.Compare(a, b))
	})
	for i := range d.keys {
		key := keyName(i)
		if meta.Group == base.ControllerGroup || !meta.Span.Contains(meta.Space.Position(key)) {
			continue
		}
		count := d.countOnDisk(store, meta, key)
		d.expect(count >= d.floors[key], "key %q was recovered as %d, and a survivor had %d", key, count, d.floors[key])
		if !whole {
			maps.DeleteFunc(o.executions, func(_ callID, e execution) bool { return e.key == key })
			o.keys[key] = keyFacts{execution: execution{after: count, revision: o.keys[key].revision}}
			d.forgotten = append(d.forgotten, key)
			continue
		}
		d.reach("whole shard rebuilt")
		o.running, o.abandoned = meta, false
		for _, id := range inOrder {
			if replayed[id].key == key {
				o.committed(id, replayed[id])
			}
		}
		d.expect(count == o.keys[key].after, "key %q was said to lose nothing, and is %d, not %d", key, count, o.keys[key].after)
	}
}

// forgetHistory starts the forgotten keys again from zero, with no past.
func (d *disaster) forgetHistory() {
	for _, key := range d.forgotten {
		reset := false
		d.clients[0].command(opReset, key, d.patience, func(answered bool) { reset = answered })
		d.until("reset a key", func() bool { return reset })
		for i, c := range d.history.calls {
			if c.key == key {
				d.history.calls[i] = call{op: opCount, key: "forgotten"}
			}
		}
	}
}
