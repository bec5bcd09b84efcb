package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/machinetest"
	sharddpb "github.com/shardd/shardd/proto"
)

// listKeys returns the first limit keys of a scan.
func listKeys(c *cluster, s machine.Scanner, keys machine.Keys, limit int, opts ...machine.Option) (found []string, _ error) {
	for entry, err := range kv.Scan(c.ctx, s, keys, opts...) {
		if err != nil {
			return nil, err
		}
		if found = append(found, entry.Key); len(found) == limit {
			break
		}
	}
	return found, nil
}

func TestPagesThatResumeAfterAKeyAddUpToTheWholeScan(t *testing.T) {
	c := running(t, 1)
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "hashed", Hash: 4})
	alone := must(client.Dial(c.ctx, client.Config{Endpoints: c.configs[0].Join, Node: "n1"}))(t)
	defer alone.Close()
	spaces := map[string]interface {
		machine.Caller
		machine.Scanner
	}{
		"ordered": c.dial(0).Space("kv"), "hashed": c.dial(0).Space("hashed"),
		"one node": alone.Space("hashed"), "machinetest": machinetest.New(t, kv.Machine),
	}
	for name, space := range spaces {
		store := kv.NewStore(space)
		must(store.Put(c.ctx, strings.Repeat("z", base.MaxKeyBytes), nil))(t)
		for i := range 30 {
			must(store.Put(c.ctx, fmt.Sprint("k", i), nil))(t)
		}
		// page reads the keys a few at a time, with first as the options of the first page.
		page := func(keys machine.Keys, size, want int, first ...machine.Option) {
			t.Helper()
			whole := must(listKeys(c, space, keys, 0))(t)
			var paged []string
			for opts := first; len(paged) <= want; {
				some := must(listKeys(c, space, keys, size, opts...))(t)
				if len(some) == 0 {
					break
				}
				paged, opts = append(paged, some...), []machine.Option{machine.After(some[len(some)-1])}
			}
			if len(whole) != want || !slices.Equal(paged, whole) {
				t.Errorf("%s, %q: the pages hold %.8q, and the whole scan %.8q; want %d keys", name, keys, paged, whole, want)
			}
		}
		page(machine.Keys{}, 7, 31, machine.After(""))
		page(machine.Prefix("k1"), 3, 11)
		page(machine.Keys{Start: "k1", End: "k3"}, 5, 22)
		must(store.Put(c.ctx, "", nil))(t)
		page(machine.Keys{}, 1, 32)
		page(machine.Prefix("k2"), 4, 11, machine.After(""))
		if err := store.Delete(c.ctx, "", machine.After("k")); !errors.Is(err, client.ErrNotApplied) {
			t.Errorf("%s: a command took After, and returned %v", name, err)
		}
		must(0, store.Delete(c.ctx, ""))(t)
	}
}

func TestHashedSpaceRefusesToResumeByStart(t *testing.T) {
	c := running(t, 1)
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "hashed", Hash: 2})
	for _, keys := range []machine.Keys{
		{Start: "k7\x00"}, {Start: "k7"}, {Start: "k7\x00", End: "z"}, {Start: "user/kim", End: machine.Prefix("user/").End},
	} {
		_, err := listKeys(c, c.dial(0).Space("hashed"), keys, 0)
		wantError(t, err, "machine.After")
		must(listKeys(c, c.dial(0).Space("kv"), keys, 0))(t)
	}
}
