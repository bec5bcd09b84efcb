package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/shardd/shardd/internal/base"
)

// commandsVersion leads the data of every entry of commands.
const commandsVersion = 1

// Commands is the data of a raft.EntryCommands:
//
//	version[1] stamp[8] horizon[8] (length section)*
type Commands struct {
	// Stamp is the leader's clock.
	Stamp base.Time
	// Horizon is the birth time before which the shard may forget commands. It travels in the
	// entry so that replicas agree on it whatever their settings.
	Horizon  base.Time
	Sections [][]byte
}

// Encode packs c.
func (c Commands) Encode() []byte {
	size := 1 + 8 + 8
	for _, section := range c.Sections {
		size += binary.MaxVarintLen32 + len(section)
	}
	data := append(make([]byte, 0, size), commandsVersion)
	data = binary.LittleEndian.AppendUint64(data, uint64(c.Stamp))
	data = binary.LittleEndian.AppendUint64(data, uint64(c.Horizon))
	for _, section := range c.Sections {
		data = appendBytes(data, section)
	}
	return data
}

// DecodeCommands unpacks an entry's data. It leaves the sections packed.
func DecodeCommands(data []byte) (Commands, error) {
	r := reader{rest: data}
	if version := r.byte(); !r.bad && version != commandsVersion {
		return Commands{}, fmt.Errorf("it has format version %d, and this build reads version %d; run a newer build", version, commandsVersion)
	}
	c := Commands{Stamp: base.Time(r.fixed64()), Horizon: base.Time(r.fixed64())}
	for len(r.rest) > 0 {
		section := r.bytes()
		if len(section) <= len(base.ClientID{}) {
			return Commands{}, ErrMalformed
		}
		c.Sections = append(c.Sections, section)
	}
	return c, r.err()
}
