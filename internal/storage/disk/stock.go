package disk

import (
	"fmt"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/logdb"
)

// stock is what the two DBs hold, without entries or keys.
type stock struct {
	states     map[base.GroupID]*pb.ShardState
	tombstones map[base.GroupID]base.ReplicaID
	// logs is the logs of living replicas, and buried the groups whose logs are below a tombstone.
	logs   map[base.GroupID]logdb.Head
	buried []base.GroupID
}

func (d *Disk) readStock() (s stock, err error) {
	s.states, err = d.State.States()
	if err != nil {
		return s, err
	}
	s.tombstones, err = d.State.Tombstones()
	if err != nil {
		return s, err
	}
	heads, err := d.Log.Heads()
	if err != nil {
		return s, err
	}
	s.logs = make(map[base.GroupID]logdb.Head, len(heads))
	for _, head := range heads {
		if head.Replica < s.tombstones[head.Group] {
			s.buried = append(s.buried, head.Group)
		} else {
			s.logs[head.Group] = head
		}
	}
	return s, nil
}

// takeStock refuses a state that is older than the start of its log. A log begins, and is truncated,
// only once the state has durably come that far, so no crash leaves a gap between them.
func (d *Disk) takeStock() (stock, error) {
	s, err := d.readStock()
	if err != nil {
		return s, err
	}
	for _, group := range s.groups() {
		if applied, start := base.Index(s.states[group].GetAppliedIndex()), s.logs[group].Base.Index; applied < start {
			return s, pebbledb.Damaged(d.data.join(stateDir), fmt.Errorf(
				"it is older than the log: shard %d stands at entry %d, and its log starts after entry %d", group, applied, start))
		}
	}
	return s, nil
}

func (s stock) groups() []base.GroupID {
	groups := slices.AppendSeq(slices.Collect(maps.Keys(s.states)), maps.Keys(s.logs))
	slices.Sort(groups)
	return slices.Compact(groups)
}
