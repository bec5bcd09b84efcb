package cache

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
)

func TestGapSetAgreesWithASet(t *testing.T) {
	// These are in order, and include names with none between them.
	names := []string{"", "\x00", "\x00\x00", "a", "a\x00", "a\x00\x00", "b", "c", "d", "e"}
	random := rand.New(rand.NewPCG(1, 1))
	var gaps gapSet
	empty := map[string]bool{}
	for range 5000 {
		w := Window{From: names[random.IntN(len(names))], To: names[random.IntN(len(names))]}
		if random.IntN(4) > 0 || w.empty() {
			gaps.occupy(w.From)
			empty[w.From] = false
		} else {
			gaps.add(gap{w.From, w.To})
			for _, name := range names {
				empty[name] = empty[name] || w.Contains(name)
			}
		}
		for _, name := range names {
			_, found := gaps.first(Window{From: name, To: name + "\x00", Descending: random.IntN(2) == 0})
			if found != empty[name] {
				t.Fatalf("%q is in a gap: %v", name, found)
			}
		}
	}
	gaps.add(gap{})
	if gaps.tree.Len() != 1 || gaps.bytes != gapOverhead {
		t.Errorf("one gap over all names leaves %d gaps of %d bytes", gaps.tree.Len(), gaps.bytes)
	}
}

func TestGapsStayWithinTheirBound(t *testing.T) {
	var l Layer
	walk := Walk{shard: l.shardGaps(), key: []byte("k")}
	walk.remember(0, gap{})
	most := 0
	for i := range 3000 {
		name := strings.Repeat("n", 1000) + strconv.Itoa(i)
		l.Absorb(walk.key, &Change{Revision: 1, Fields: OneField(Field{name, []byte{}})})
		most = max(most, l.GapBytes())
	}
	if most > maxGapBytes || most < maxGapBytes/2 {
		t.Errorf("the gaps took up to %d bytes", most)
	}
}

func TestOnlyAShardThatIsScannedOrdersItsKeys(t *testing.T) {
	var l Layer
	l.Absorb([]byte("k"), &Change{Revision: 1})
	if l.order != nil || l.Successor().order != nil {
		t.Fatal("a layer has an order before any scan")
	}
	l.ordered(base.Space{}, new(int))
	for checkpoints := 1; checkpoints <= maxUnscanned+1; checkpoints++ {
		l = l.Successor()
		if ordered := l.order != nil; ordered != (checkpoints <= maxUnscanned) {
			t.Errorf("after %d checkpoints with no scan, the layer has an order: %v", checkpoints, ordered)
		}
	}
}
