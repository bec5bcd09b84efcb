package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	valueBytes = 128
	// loadPrefix starts the keys that the load uses.
	loadPrefix = "key-"
	// readBackKeys is how many keys are checked after a run.
	readBackKeys = 2000
	// sideWorkers is the calls outstanding in work that is not measured.
	sideWorkers = 256
)

// dataset is keys, and what each should hold. A value is a function of its key and its version, so
// none has to be kept. Only one goroutine at a time may use a key.
type dataset struct {
	valueBytes int
	keys       []string
	versions   []uint64 // of the last write; zero if there was none
	doubtful   []bool   // a write failed, and may take effect at any time
}

// newDataset makes n keys of 16 bytes, given a prefix of 4.
func newDataset(prefix string, n, valueBytes int) *dataset {
	d := &dataset{valueBytes: valueBytes, versions: make([]uint64, n), doubtful: make([]bool, n)}
	for i := range n {
		d.keys = append(d.keys, fmt.Sprintf("%s%012d", prefix, i))
	}
	return d
}

// value fills buf with key i's latest value: random bytes, which no system can compress.
func (d *dataset) value(i int, buf []byte) []byte {
	random := rand.NewPCG(uint64(i), d.versions[i])
	for buf = buf[:0]; len(buf) < d.valueBytes; {
		buf = binary.LittleEndian.AppendUint64(buf, random.Uint64())
	}
	return buf
}

// access is a call on key i. buf is room for a value.
type access func(ctx context.Context, c cluster, i int, buf []byte) error

func (d *dataset) write(ctx context.Context, c cluster, i int, buf []byte) error {
	d.versions[i]++
	err := c.put(ctx, d.keys[i], d.value(i, buf))
	if err != nil {
		d.doubtful[i] = true
	}
	return err
}

var errWrongValue = errors.New("it does not hold its last acknowledged write")

func (d *dataset) read(ctx context.Context, c cluster, i int, buf []byte) error {
	got, err := c.get(ctx, d.keys[i])
	if err == nil && !bytes.Equal(got, d.value(i, buf)) {
		err = errWrongValue
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", d.keys[i], err)
	}
	return nil
}

// fill writes every key once.
func (d *dataset) fill(ctx context.Context, c cluster) error {
	return d.each(ctx, len(d.keys), func(ctx context.Context, i int, buf []byte) error { return d.write(ctx, c, i, buf) })
}

// readBack checks a random sample of the keys whose values are certain.
func (d *dataset) readBack(ctx context.Context, c cluster) error {
	var sample []int
	for _, i := range rand.Perm(len(d.keys)) {
		if d.versions[i] > 0 && !d.doubtful[i] && len(sample) < readBackKeys {
			sample = append(sample, i)
		}
	}
	if len(sample) == 0 {
		return errors.New("no key has a certain value to read back")
	}
	return d.each(ctx, len(sample), func(ctx context.Context, n int, buf []byte) error { return d.read(ctx, c, sample[n], buf) })
}

// each calls f for 0 to n-1, sideWorkers at a time, and stops at the first error.
func (d *dataset) each(ctx context.Context, n int, f func(ctx context.Context, i int, buf []byte) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range sideWorkers {
		group.Go(func() error {
			buf := make([]byte, d.valueBytes)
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
