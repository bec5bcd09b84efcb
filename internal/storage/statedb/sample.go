package statedb

import (
	"sync"

	"github.com/cespare/xxhash/v2"
)

// sampleStride is how many written bytes one sampled record stands for.
const sampleStride = 16 << 10

// sample estimates where the bytes written since the last flush lie, which Pebble's estimates leave
// out. It holds about one record for each sampleStride of memtable.
type sample struct {
	mu      sync.Mutex
	weights map[string]int64
}

type sampled struct {
	key    string
	weight int64
}

// draw picks records in proportion to their size. It goes by the key's hash, so that a record that
// is written again and again counts once.
func draw(key []byte, logicalBytes int) (sampled, bool) {
	if xxhash.Sum64(key)%sampleStride >= uint64(logicalBytes) {
		return sampled{}, false
	}
	return sampled{key: string(key), weight: int64(max(logicalBytes, sampleStride))}, true
}

func (s *sample) add(records []sampled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range records {
		if s.weights == nil {
			s.weights = make(map[string]int64)
		}
		s.weights[r.key] = r.weight
	}
}

func (s *sample) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.weights = nil
}

func (s *sample) within(b bounds) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	var total int64
	for key, weight := range s.weights {
		if key >= string(b.lower) && key < string(b.upper) {
			total += weight
		}
	}
	return total
}
