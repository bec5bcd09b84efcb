package node

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// whim holds, by node name, what each replica is to store and to answer.
type whim struct{ Store, Answer map[string]string }

// fickle returns one node's build of a machine that is not deterministic.
func fickle(node string) (*machine.Machine, *machine.Command[whim, string]) {
	m := machine.New("fickle")
	value := machine.NewValue[string](m, "value")
	return m, machine.NewCommand(m, "obey", func(tx *machine.Tx, w whim) (string, error) {
		if text, ok := w.Store[node]; ok {
			value.Set(tx, text)
		}
		return w.Answer[node], nil
	})
}

func byNode(texts ...string) map[string]string {
	all := map[string]string{}
	for i, text := range texts {
		if text != "" {
			all[fmt.Sprintf("n%d", i+1)] = text
		}
	}
	return all
}

// verdicts puts a verification on one line, such as `n1 same, n2 differs "k"`.
func verdicts(result *sharddpb.Verification) string {
	var all []string
	for _, r := range result.GetReplicas() {
		text := r.GetNode() + " " + strings.ToLower(strings.TrimPrefix(r.GetVerdict().String(), "VERDICT_"))
		if r.Key != nil {
			text += fmt.Sprintf(" %q", r.GetKey())
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

func TestVerifyNamesTheReplicaAndItsFirstKeyThatDiffer(t *testing.T) {
	c := plan(t, 3)
	c.ctx = inject.WithFirstClusterVersion(inject.WithoutDigests(c.ctx))
	for i := range c.configs {
		m, _ := fickle(c.configs[i].Name)
		c.configs[i].Machines = []*machine.Machine{m}
	}
	c.startAll()
	c.init()
	_, obey := fickle("client")
	type call struct {
		key string
		whim
	}
	agreed := whim{Store: byNode("x", "x", "x")}
	for i, story := range []struct {
		name         string
		hash         uint32
		calls        []call
		want, detail string
	}{
		{"no data", 0, nil, "n1 same, n2 same, n3 same", ""},
		{
			"two values", 0, []call{{"a", agreed}, {"z", whim{Store: byNode("x", "y", "x")}}, {"m", whim{Store: byNode("x", "y", "x")}}},
			`n1 same, n2 differs "m", n3 same`, "other contents than on n1, n3",
		},
		{"a hashed space", 1, []call{{"k", whim{Store: byNode("y", "x", "x")}}}, `n1 differs "k", n2 same, n3 same`, "other contents"},
		{"the empty key", 0, []call{{"", whim{Store: byNode("y", "x", "x")}}}, `n1 differs "", n2 same, n3 same`, "other contents"},
		{"a missing key", 0, []call{{"a", agreed}, {"k", whim{Store: byNode("x", "x", "")}}}, `n1 same, n2 same, n3 differs "k"`, "is missing, and is present on n1, n2"},
		{"an extra key", 0, []call{{"k", whim{Store: byNode("x", "", "")}}}, `n1 differs "k", n2 same, n3 same`, "is present, and is missing on n2, n3"},
		{"a revision", 0, []call{{"k", agreed}, {"k", whim{Store: byNode("", "x", "")}}}, `n1 same, n2 differs "k", n3 same`, "has revision"},
		{"a reply", 0, []call{{"k", whim{agreed.Store, byNode("yes", "yes", "no")}}}, "n1 same, n2 same, n3 differs", "replies to client"},
		{
			"two odd replicas", 0, []call{{"a", whim{Store: byNode("x", "x", "y")}}, {"b", whim{Store: byNode("y", "x", "x")}}},
			`n1 differs "b", n2 same, n3 differs "a"`, "other contents",
		},
		{"no majority", 0, []call{{"k", whim{Store: byNode("x", "y", "z")}}}, `n1 disputed "k", n2 disputed "k", n3 disputed "k"`, "no majority"},
	} {
		space := fmt.Sprint("s", i)
		c.createSpace(&sharddpb.CreateSpaceRequest{Name: space, Machine: "fickle", Hash: story.hash})
		c.awaitFull()
		for _, call := range story.calls {
			must(obey.Call(c.ctx, c.nodes[0].Client().Space(space), call.key, call.whim))(t)
		}
		result := must(c.nodes[i%3].Client().Admin().Verify(c.ctx, &sharddpb.VerifyRequest{Shard: c.shard(space).GetId()}, nil))(t)
		explained := slices.ContainsFunc(result.GetReplicas(), func(r *sharddpb.ReplicaVerdict) bool { return strings.Contains(r.GetDetail(), story.detail) })
		if got := verdicts(result); got != story.want || !explained {
			t.Errorf("%s: got %s, want %s and %q: %v", story.name, got, story.want, story.detail, result)
		}
	}
}

func TestVerifyPassesUnderLoadAndNotWithoutEveryReplica(t *testing.T) {
	c := running(t, 3)
	c.awaitFull()
	shard, store := c.shard("kv").GetId(), c.store(0)
	// Both kinds of bound end a page: many small keys, and a few large ones.
	const writers, each = 32, 80
	var writing sync.WaitGroup
	var written atomic.Uint64
	for w := range writers {
		writing.Go(func() {
			for i := range each {
				value := []byte("v")
				if w == 0 && i%20 == 0 {
					value = make([]byte, 700<<10)
				}
				if _, err := store.Put(c.ctx, fmt.Sprint(w, "/", i), value); err != nil {
					t.Error(err)
				}
				written.Add(1)
			}
		})
	}
	defer writing.Wait()
	for last := false; !last; {
		last = written.Load() == writers*each
		result := must(c.admin().Verify(c.ctx, &sharddpb.VerifyRequest{Shard: shard}, nil))(t)
		if got := verdicts(result); got != "n1 same, n2 same, n3 same" || last && result.GetKeys() != writers*each {
			t.Fatalf("got %s over %d keys: %v", got, result.GetKeys(), result)
		}
	}
	_, err := c.admin().Verify(c.ctx, &sharddpb.VerifyRequest{Shard: 999}, nil)
	wantCode(t, err, refusal.NotFound)

	c.kill(2)
	if result := must(c.admin().Verify(c.ctx, &sharddpb.VerifyRequest{Shard: shard}, nil))(t); verdicts(result) != "n1 same, n2 same, n3 unchecked" {
		t.Errorf("with a node down: %v", result)
	}
}

func TestVerifyOfAShardWithNoLeaderEnds(t *testing.T) {
	// The verdict takes ten election timeouts.
	c := plan(t, 2).timeout(200 * time.Millisecond).run()
	c.awaitFull()
	shard := c.shard("kv").GetId()
	c.kill(1)
	result := must(c.admin().Verify(c.ctx, &sharddpb.VerifyRequest{Shard: shard}, nil))(t)
	if got := verdicts(result); got != "n1 unchecked, n2 unchecked" {
		t.Errorf("got %s: %v", got, result)
	}
}
