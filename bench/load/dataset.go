package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// ZipfExponent shapes the Skewed pattern. Of 100,000 keys, the hottest gets about 9% of the calls.
const ZipfExponent = 1.01

const (
	keyBytes = 16
	// readBackKeys is how many keys are checked after a run.
	readBackKeys = 2000
	// sideWorkers is the calls outstanding in work that is not measured.
	sideWorkers = 512
)

// ErrWrongValue is a read that shows a lost write.
var ErrWrongValue = errors.New("it does not hold its last acknowledged write")

// Pattern is how a call's key is chosen.
type Pattern int

const (
	// Uniform gives each worker keys of its own, so that the last write of each is known exactly.
	Uniform Pattern = iota
	// Skewed has all workers share all keys, by Zipf's law.
	Skewed
	// Fresh never uses a key twice, however many Keys there are.
	Fresh
)

// Data is the keys of a load.
type Data struct {
	// Prefix is the first 4 of a key's 16 bytes.
	Prefix string
	// ValueBytes is a multiple of 8.
	Keys, ValueBytes int
	Pattern          Pattern
	// Filled has every key written once, before any load.
	Filled bool
}

// dataset is keys, and what each should hold. A value is a function of its key and its version, so
// none has to be kept.
type dataset struct {
	Data
	store Store
	// names is all keys end to end, which gives the collector nothing to trace.
	names     string
	histories []history
	// fresh is how many keys the Fresh pattern has used. They have neither a name nor a history here.
	fresh atomic.Int64
}

// history says which versions a key may hold: any from oldest to newest. They differ only if the
// latest writes overlapped, so that their order is unknown.
type history struct {
	mu             sync.Mutex
	oldest, newest uint32
	writing        uint32
	// doubtful means that a write failed, and may take effect at any time.
	doubtful bool
}

func (h *history) begin() (version uint32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.newest++
	if h.writing++; h.writing == 1 {
		h.oldest = h.newest
	}
	return h.newest
}

func (h *history) end(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writing--
	h.doubtful = h.doubtful || err != nil
}

func newDataset(store Store, data Data) *dataset {
	d := &dataset{Data: data, store: store}
	if data.Pattern != Fresh {
		names := make([]byte, 0, data.Keys*keyBytes)
		for i := range data.Keys {
			names = d.appendKey(names, i)
		}
		d.names, d.histories = string(names), make([]history, data.Keys)
	}
	return d
}

// appendKey scatters the keys, so that new ones do not arrive in order. An odd factor maps no two
// numbers to the same 48 bits.
func (d Data) appendKey(to []byte, i int) []byte {
	var scattered [8]byte
	binary.BigEndian.PutUint64(scattered[:], uint64(i)*0x9e3779b97f4b)
	return hex.AppendEncode(append(to, d.Prefix...), scattered[2:])
}

func (d *dataset) key(i int) string {
	if d.Pattern == Fresh {
		return string(d.appendKey(make([]byte, 0, keyBytes), i))
	}
	return d.names[i*keyBytes:][:keyBytes]
}

// value fills buf with random bytes, which no system can compress.
func (d *dataset) value(i int, version uint32, buf []byte) []byte {
	random := rand.NewPCG(uint64(i), uint64(version))
	for buf = buf[:0]; len(buf) < d.ValueBytes; {
		buf = binary.LittleEndian.AppendUint64(buf, random.Uint64())
	}
	return buf
}

// picker returns a function that gives one worker's next key.
func (d *dataset) picker(worker, workers int) func() int {
	switch d.Pattern {
	case Skewed:
		zipf := rand.NewZipf(rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), ZipfExponent, 1, uint64(d.Keys-1))
		return func() int { return int(zipf.Uint64()) }
	case Fresh:
		return func() int { return int(d.fresh.Add(1)) - 1 }
	default:
		own := (d.Keys - worker + workers - 1) / workers
		return func() int { return worker + workers*rand.IntN(own) }
	}
}

// caller returns the call that one worker repeats.
func (d *dataset) caller(pace Pace, worker int) call {
	do, pick, buf := d.write, d.picker(worker, pace.Workers), make([]byte, d.ValueBytes)
	if pace.Reads {
		do = d.read
	}
	return func(ctx context.Context) error { return do(ctx, pick(), buf) }
}

func (d *dataset) probe(ctx context.Context) error {
	return d.store.Write(ctx, "probe", []byte("probe"))
}

// write gives key i its next version. buf is room for a value.
func (d *dataset) write(ctx context.Context, i int, buf []byte) error {
	if d.Pattern == Fresh {
		return d.store.Write(ctx, d.key(i), d.value(i, 1, buf))
	}
	h := &d.histories[i]
	err := d.store.Write(ctx, d.key(i), d.value(i, h.begin(), buf))
	h.end(err)
	return err
}

// read checks key i, which nothing may be writing.
func (d *dataset) read(ctx context.Context, i int, buf []byte) error {
	got, err := d.store.Read(ctx, d.key(i))
	if err == nil && !d.mayHold(i, got, buf) {
		err = ErrWrongValue
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", d.key(i), err)
	}
	return nil
}

func (d *dataset) mayHold(i int, got, buf []byte) bool {
	oldest, newest := uint32(1), uint32(1)
	if d.Pattern != Fresh {
		oldest, newest = max(d.histories[i].oldest, 1), d.histories[i].newest
	}
	for version := newest; version >= oldest; version-- {
		if bytes.Equal(got, d.value(i, version, buf)) {
			return true
		}
	}
	return false
}

func (d *dataset) fill(ctx context.Context) error { return each(ctx, d.Keys, d.ValueBytes, d.write) }

func (d *dataset) readBack(ctx context.Context) error {
	sample := d.sample()
	if len(sample) == 0 {
		return errors.New("no key has a certain value to read back")
	}
	return each(ctx, len(sample), d.ValueBytes, func(ctx context.Context, n int, buf []byte) error {
		return d.read(ctx, sample[n], buf)
	})
}

// sample picks keys whose values are certain. It takes every write of a fresh key to have succeeded.
func (d *dataset) sample() (keys []int) {
	used := int(d.fresh.Load())
	for range min(used, readBackKeys) {
		keys = append(keys, rand.IntN(used))
	}
	for _, i := range rand.Perm(len(d.histories)) {
		if h := &d.histories[i]; h.newest > 0 && !h.doubtful && len(keys) < readBackKeys {
			keys = append(keys, i)
		}
	}
	return keys
}

// each calls f for 0 to n-1, sideWorkers at a time, and stops at the first error. buf is room for a value.
func each(ctx context.Context, n, valueBytes int, f func(ctx context.Context, i int, buf []byte) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range sideWorkers {
		group.Go(func() error {
			buf := make([]byte, valueBytes)
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := f(ctx, i, buf); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
