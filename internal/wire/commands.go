package wire

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base"
)

// Head starts the data of every raft.EntryCommands:
//
//	format[1] stamp[8] horizon[8] ahead[8]
//
// The first format has no ahead.
type Head struct {
	// Format is the shard's when the entry was proposed. Zero stands for the first.
	Format base.ClusterVersion
	// Stamp is the shard's time, as its leader reckons it. That is the leader's clock plus Ahead.
	// From the second format on it is zero if the leader could not tell whether its clock was right.
	Stamp base.Time
	Ahead time.Duration
	// Horizon is the birth time before which the shard may forget commands. It travels in the
	// entry so that replicas agree on it whatever their settings.
	Horizon base.Time
}

const maxHeadBytes = 1 + 8 + 8 + 8

// Unstamped reports whether the entry says nothing of the time.
func (h Head) Unstamped() bool { return h.Stamp == 0 && h.Format >= base.ClusterV2 }

// appendTo packs h, with the bits of marks set in its format.
func (h Head) appendTo(data []byte, marks byte) []byte {
	data = append(data, byte(max(h.Format, base.ClusterV1))|marks)
	data = binary.LittleEndian.AppendUint64(data, uint64(h.Stamp))
	data = binary.LittleEndian.AppendUint64(data, uint64(h.Horizon))
	if h.Format >= base.ClusterV2 {
		data = binary.LittleEndian.AppendUint64(data, uint64(h.Ahead.Microseconds()))
	}
	return data
}

// head is the inverse of appendTo.
func (r *reader) head(marks byte) (Head, error) {
	format := base.ClusterVersion(r.byte() &^ marks)
	if !r.bad && (format < base.ClusterV1 || format > base.NewestClusterVersion) {
		return Head{}, fmt.Errorf("it has format version %d, and this build reads version %d; run a newer build", format, base.NewestClusterVersion)
	}
	h := Head{Format: format, Stamp: base.Time(r.fixed64()), Horizon: base.Time(r.fixed64())}
	if format >= base.ClusterV2 {
		h.Ahead = time.Duration(r.fixed64()) * time.Microsecond
	}
	return h, r.err()
}

// Commands is the data of a raft.EntryCommands that every replica runs:
//
//	head (length section)*
type Commands struct {
	Head
	Sections [][]byte
}

// Encode packs c.
func (c Commands) Encode() []byte {
	size := maxHeadBytes
	for _, section := range c.Sections {
		size += binary.MaxVarintLen32 + len(section)
	}
	data := c.appendTo(make([]byte, 0, size), 0)
	for _, section := range c.Sections {
		data = appendBytes(data, section)
	}
	return data
}

// DecodeCommands unpacks an entry's data, unless that is a delta. It leaves the sections packed.
func DecodeCommands(data []byte) (Commands, error) {
	r := reader{rest: data}
	head, err := r.head(0)
	if err != nil {
		return Commands{}, err
	}
	c := Commands{Head: head}
	for len(r.rest) > 0 {
		section := r.bytes()
		if len(section) <= len(base.ClientID{}) {
			return Commands{}, ErrMalformed
		}
		c.Sections = append(c.Sections, section)
	}
	return c, r.err()
}
