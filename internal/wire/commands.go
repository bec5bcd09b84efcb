package wire

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base"
)

// Commands is the data of a raft.EntryCommands:
//
//	format[1] stamp[8] horizon[8] ahead[8] (length section)*
//
// The first format has no ahead.
type Commands struct {
	// Format is the shard's when the entry was proposed. Zero stands for the first.
	Format base.ClusterVersion
	// Stamp is the shard's time, as its leader reckons it. That is the leader's clock plus Ahead.
	// From the second format on it is zero if the leader could not tell whether its clock was right.
	Stamp base.Time
	Ahead time.Duration
	// Horizon is the birth time before which the shard may forget commands. It travels in the
	// entry so that replicas agree on it whatever their settings.
	Horizon  base.Time
	Sections [][]byte
}

// Unstamped reports whether the entry says nothing of the time.
func (c Commands) Unstamped() bool { return c.Stamp == 0 && c.Format >= base.ClusterV2 }

// Encode packs c.
func (c Commands) Encode() []byte {
	size := 1 + 8 + 8 + 8
	for _, section := range c.Sections {
		size += binary.MaxVarintLen32 + len(section)
	}
	data := append(make([]byte, 0, size), byte(max(c.Format, base.ClusterV1)))
	data = binary.LittleEndian.AppendUint64(data, uint64(c.Stamp))
	data = binary.LittleEndian.AppendUint64(data, uint64(c.Horizon))
	if c.Format >= base.ClusterV2 {
		data = binary.LittleEndian.AppendUint64(data, uint64(c.Ahead.Microseconds()))
	}
	for _, section := range c.Sections {
		data = appendBytes(data, section)
	}
	return data
}

// DecodeCommands unpacks an entry's data. It leaves the sections packed.
func DecodeCommands(data []byte) (Commands, error) {
	r := reader{rest: data}
	format := base.ClusterVersion(r.byte())
	if !r.bad && (format < base.ClusterV1 || format > base.NewestClusterVersion) {
		return Commands{}, fmt.Errorf("it has format version %d, and this build reads version %d; run a newer build", format, base.NewestClusterVersion)
	}
	c := Commands{Format: format, Stamp: base.Time(r.fixed64()), Horizon: base.Time(r.fixed64())}
	if format >= base.ClusterV2 {
		c.Ahead = time.Duration(r.fixed64()) * time.Microsecond
	}
	for len(r.rest) > 0 {
		section := r.bytes()
		if len(section) <= len(base.ClientID{}) {
			return Commands{}, ErrMalformed
		}
		c.Sections = append(c.Sections, section)
	}
	return c, r.err()
}
