package disk

import (
	"errors"
	"io/fs"
	"maps"

	"github.com/shardd/shardd/internal/base"
)

type addresses = map[base.NodeID]string

// Addresses returns where the other nodes were last known to be. The caller owns the map.
func (d *Disk) Addresses() map[base.NodeID]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	known := make(addresses, len(d.addresses))
	maps.Copy(known, d.addresses)
	return known
}

// SaveAddresses replaces the stored addresses, durably.
func (d *Disk) SaveAddresses(known map[base.NodeID]string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errClosed
	}
	if maps.Equal(known, d.addresses) {
		return nil
	}
	if err := d.checkInPlace(); err != nil {
		return err
	}
	if err := d.data.replace(addressesFile, seal(addressesFile, known)); err != nil {
		return err
	}
	d.addresses = maps.Clone(known)
	return nil
}

// readAddresses does without a file that it cannot read: addresses are only hints.
func (d *Disk) readAddresses() addresses {
	var known addresses
	path := d.data.join(addressesFile)
	sealed, err := d.data.read(addressesFile)
	if err == nil {
		known, err = unseal[addresses](path, addressesFile, sealed)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			d.logger.Warn("ignoring unreadable addresses of other nodes; they will be learned again", "file", path)
		}
		return nil
	}
	return known
}
