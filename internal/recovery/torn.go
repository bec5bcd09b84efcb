package recovery

import (
	"maps"
	"slices"
	"sort"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// MaxTorn bounds the transactions that a copy, and a report, name.
const MaxTorn = 1000

// tornTransactions returns those that the survivors show to be under way, and that have a key in a shard which may lose
// writes. Its lock or its decision may be among the lost.
func tornTransactions(survivors []*pb.Inventory, shards []*sharddpb.RecoveredShard) (torn []*sharddpb.TornTransaction) {
	keysOf := map[string][]base.Address{}
	for _, s := range survivors {
		for _, c := range s.GetCopies() {
			for _, open := range c.GetTransactions() {
				id := string(open.GetId())
				for _, key := range append([]*pb.Address{open.GetHome()}, open.GetKeys()...) {
					keysOf[id] = append(keysOf[id], wire.AddressOf(key))
				}
			}
		}
	}
	bySpace := map[base.SpaceID][]*sharddpb.RecoveredShard{}
	for _, shard := range shards {
		id := base.SpaceID(shard.GetSpace().GetId())
		bySpace[id] = append(bySpace[id], shard)
	}
	for _, id := range slices.Sorted(maps.Keys(keysOf)) {
		if t := describeTorn(keysOf[id], bySpace); t != nil && len(torn) < MaxTorn {
			torn = append(torn, t)
		}
	}
	return torn
}

// describeTorn returns nil if all of a transaction's keys are in shards that are whole.
func describeTorn(keys []base.Address, bySpace map[base.SpaceID][]*sharddpb.RecoveredShard) *sharddpb.TornTransaction {
	t, atRisk, seen := new(sharddpb.TornTransaction), false, map[base.Address]bool{}
	for _, key := range keys {
		shards := bySpace[key.Space]
		if seen[key] || len(shards) == 0 {
			continue
		}
		seen[key] = true
		space := wire.SpaceOf(shards[0].GetSpace())
		position := space.Position(key.Key)
		after := sort.Search(len(shards), func(i int) bool { return base.Position(shards[i].GetStart()) > position })
		atRisk = atRisk || shards[after-1].GetFate() != sharddpb.RecoveredShard_FATE_WHOLE
		t.Keys = append(t.Keys, &sharddpb.TornTransaction_Key{Space: space.Name, Key: []byte(key.Key)})
	}
	if !atRisk {
		return nil
	}
	return t
}
