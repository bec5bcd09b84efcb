package disk

import (
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// Peek is Load without the reply records, and writes nothing. It may run beside the node's writers,
// and then shows some replicas as they were earlier, or without the end of their logs.
func (d *Disk) Peek() (contents Contents, err error) {
	states, err := d.State.States()
	if err != nil {
		return contents, err
	}
	if contents.Tombstones, err = d.State.Tombstones(); err != nil {
		return contents, err
	}
	heads, err := d.Log.Heads()
	if err != nil {
		return contents, err
	}
	found := map[base.GroupID]Replica{}
	for group, state := range states {
		found[group] = Replica{Group: group, State: state}
	}
	for _, head := range heads {
		if head.Replica < contents.Tombstones[head.Group] {
			continue
		}
		r := Replica{Group: head.Group, ID: head.Replica, State: states[head.Group]}
		if r.Log, err = d.Log.Stored(r.Group, r.applied().Index); err != nil {
			return contents, err
		}
		if !holds(r.Log, r.applied()) {
			r.Log = restarted(r.Log.Hard, r.applied())
		}
		found[r.Group] = r
	}
	for _, group := range slices.Sorted(maps.Keys(found)) {
		contents.Replicas = append(contents.Replicas, found[group])
	}
	return contents, nil
}
