// Package ports gives tests loopback ports that stay theirs while a node is down.
package ports

import (
	"fmt"
	"math"
)

// maxAttempts bounds the search for a run of free ports.
const maxAttempts = 100

// A Block is consecutive loopback ports. A server may listen on each, any number of times. On Linux
// they meanwhile refuse connections, and the kernel hands them to nobody else.
type Block struct {
	First    int
	releases []func()
}

// Reserve returns a block of count ports, which the caller releases.
func Reserve(count int) (b *Block, err error) {
	for range maxAttempts {
		b = new(Block)
		err = b.fill(count)
		if err == nil {
			return b, nil
		}
		b.Release()
	}
	return nil, fmt.Errorf("cannot find %d free ports in a row: %w", count, err)
}

// fill lets the kernel choose the first port.
func (b *Block) fill(count int) error {
	for i := range count {
		if b.First+i > math.MaxUint16 {
			return fmt.Errorf("too few follow %d", b.First)
		}
		port, release, err := hold(b.First + i)
		if err != nil {
			return err
		}
		b.First, b.releases = port-i, append(b.releases, release)
	}
	return nil
}

// Address returns the host and port of the block's port i, counting from 0.
func (b *Block) Address(i int) string { return fmt.Sprint("127.0.0.1:", b.First+i) }

// Release gives the ports up.
func (b *Block) Release() {
	for _, release := range b.releases {
		release()
	}
	b.releases = nil
}
