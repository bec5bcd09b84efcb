package apply

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// model is a key as a plain map.
type model struct {
	fields   map[string]string
	revision base.Revision
}

// run returns what the actions read, and whether they wrote.
func (m model) run(actions []action) (out []byte, wrote bool) {
	for _, a := range actions {
		switch a.Do {
		case "set":
			m.fields[a.Name], wrote = a.Value, true
		case "delete":
			delete(m.fields, a.Name)
			wrote = true
		case "clear":
			clear(m.fields)
			wrote = true
		case "get":
			value, found := m.fields[a.Name]
			out = fmt.Appendf(out, "%q,%v ", value, found)
		case "revision":
			out = fmt.Appendf(out, "@%d ", m.revision)
		case "range", "drain":
			names := slices.Sorted(maps.Keys(m.fields))
			if a.Descending {
				slices.Reverse(names)
			}
			for _, name := range names {
				if name < a.Name || a.To != "" && name >= a.To {
					continue
				}
				if out = fmt.Appendf(out, "%q=%q ", name, m.fields[name]); a.Do == "drain" {
					delete(m.fields, name)
					wrote = true
				}
			}
		}
	}
	return out, wrote
}

func randomActions(random *rand.Rand, names int) []action {
	name := func() string { return []string{"", "\x00", fmt.Sprint(random.IntN(names))}[min(random.IntN(20), 2)] }
	kinds := slices.Concat(slices.Repeat([]string{"set"}, 60), slices.Repeat([]string{"delete", "get", "range", "revision"}, 8), []string{"drain", "clear"})
	actions := make([]action, 1+random.IntN(names))
	for i := range actions {
		actions[i] = action{Do: kinds[random.IntN(len(kinds))], Name: name(), To: name(), Value: name(), Descending: random.IntN(2) == 0}
	}
	return actions
}

// manyFields is enough for a key's writes to move from a slice to a tree.
const manyFields = 96

// The layers must be invisible: whatever has been checkpointed, and however far its write has got,
// a handler and a scan see what a plain map would hold.
func TestLayersActLikeAMap(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, r := rand.New(rand.NewPCG(seed, 0)), newRig(t, seed%2 == 0)
			names, keys, revision := []int{2, 8, manyFields}[seed%3], map[string]model{}, r.meta.Revision
			var saving *Checkpoint
			written := false
			for range 150 {
				key, actions := []string{"", "a", "a\x00", "b"}[random.IntN(4)], randomActions(random, names)
				next := model{map[string]string{}, keys[key].revision}
				maps.Copy(next.fields, keys[key].fields)
				want, wrote := next.run(actions)
				if random.IntN(8) == 0 {
					r.want(r.do(key, append(actions, action{Do: "fail"})...), wire.Failed, "")
					continue
				}
				if got := r.do(key, actions...); string(got.Value) != string(want) {
					t.Fatalf("key %q, %+v:\n got %s\nwant %s", key, actions, got.Value, want)
				}
				if wrote {
					revision++
					next.revision = revision
				}
				if keys[key] = next; len(next.fields) == 0 {
					delete(keys, key)
				}
				switch {
				case random.IntN(4) > 0:
				case saving == nil:
					saving, written = r.Checkpoint(), false
				case !written:
					r.write(saving)
					written = true
				default:
					r.Saved()
					saving = nil
				}
				if got := r.scan(&sharddpb.Scan{Limit: 2}); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(maps.Keys(keys))) {
					t.Fatalf("a scan found %q, want the keys of %v", got, keys)
				}
			}
		})
	}
}

func (r *rig) scan(scan *sharddpb.Scan) (keys []string) {
	for {
		page, err := r.Scan(r.db, scan, 0)
		must(r.t, err)
		for _, key := range page.GetKeys() {
			keys = append(keys, string(key))
		}
		if scan.From = page.GetNext(); len(scan.From) == 0 {
			return keys
		}
	}
}

func TestScanPagesThroughStoredAndDirtyKeys(t *testing.T) {
	r := newRig(t, false)
	var want []string
	var commands [2][]command
	for i := range 5 * maxPageKeys {
		want = append(want, fmt.Sprintf("%05d", i))
		stored := min(i%5, 1)
		if i >= 2*maxPageKeys {
			stored = 0
		}
		commands[stored] = append(commands[stored], r.command(want[i], action{Do: "set"}))
	}
	r.send(0, commands[1]...)
	r.restart()
	r.send(0, commands[0]...)
	if got := r.scan(&sharddpb.Scan{}); !slices.Equal(got, want) {
		t.Errorf("a scan found %d keys, want %d in order", len(got), len(want))
	}
	if got := r.scan(&sharddpb.Scan{KeyStart: []byte(want[7]), KeyEnd: []byte(want[9000])}); !slices.Equal(got, want[7:9000]) {
		t.Errorf("a bounded scan found %d keys, want %d in order", len(got), 9000-7)
	}
}
