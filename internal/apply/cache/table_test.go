package cache

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unsafe"
)

func TestTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var keys Layer
	model := map[string]*Change{}
	ahead := Lookahead{Dirty: &keys, Reads: new(Reads)}
	for range 20_000 {
		// Lengths run from nothing to past what a change holds inline.
		key := []byte(strings.Repeat(strconv.Itoa(random.IntN(200)), random.IntN(20)))
		ahead.Add(key)
		want := model[string(key)]
		if got := keys.Find(key); got != want {
			t.Fatalf("key %q is at %p, want %p", key, got, want)
		}
		if random.IntN(2) == 0 {
			c, made := keys.ensure(key)
			if made != (want == nil) || !made && c != want || c.Key != string(key) {
				t.Fatalf("key %q at %p: made is %t, for key %q at %p", key, want, made, c.Key, c)
			}
			c.Fields.Put(Field{"v", make([]byte, random.IntN(400))})
			model[string(key)] = c
		}
	}
	for c := range keys.All() {
		if model[c.Key] != c {
			t.Fatalf("key %q is listed twice, or was never put", c.Key)
		}
		delete(model, c.Key)
	}
	if len(model) > 0 {
		t.Errorf("%d keys are not listed", len(model))
	}
}

func TestTableKeepsKeysOfOneHashApart(t *testing.T) {
	var keys table
	other, _ := keys.ensure([]byte("other"))
	hash := hashKey([]byte("key"))
	clear(keys.slots)
	keys.slots[keys.home(hash)] = slot{hash, other}
	if c, made := keys.ensure([]byte("key")); !made || keys.Find([]byte("key")) != c {
		t.Error("a key was taken for another with the same hash")
	}
}

func TestChangeFitsWhatIsFetchedOfIt(t *testing.T) {
	if size := unsafe.Sizeof(Change{}); size > 2*cacheLineBytes {
		t.Errorf("a change is %d bytes, over two cache lines", size)
	}
}
