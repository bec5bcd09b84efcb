package machine

import (
	"fmt"
	"math"

	"github.com/shardd/shardd/internal/base"
)

// maxVersion fits an int on every platform.
const maxVersion = math.MaxInt32

// Setting adjusts a machine. [Version] returns one.
type Setting struct {
	version int
}

// Version declares the newest version of a machine that this build can run. It is 1 unless given.
//
// A shard stays at its version until the cluster is upgraded, and then changes at the same point in
// the log on every replica. So a build must still behave as each earlier version did: put new
// behaviour behind [Tx.Version], and mark new operations with [Since].
func Version(n int) Setting { return Setting{version: n} }

// Trait adjusts a command or a query. [Since] returns one.
type Trait struct {
	since int
}

// Since declares the version of its machine that an operation came with. It is 1 unless given. A
// shard at an earlier version refuses the operation.
func Since(n int) Trait { return Trait{since: n} }

func versionOf(settings []Setting) (base.Version, error) {
	version := 1
	for _, s := range settings {
		version = s.version
	}
	if version < 1 || version > maxVersion {
		return 0, fmt.Errorf("its version is %d, but versions run from 1 to %d", version, maxVersion)
	}
	return base.Version(version), nil
}

func (r registration) since(traits []Trait) base.Version {
	since := 1
	for _, t := range traits {
		since = t.since
	}
	if since < 1 {
		r.refuse("it has Since(%d), but versions start at 1", since)
	}
	if version := int(r.machine.engine().Version()); since > version {
		r.refuse("it has Since(%d), but the machine is at version %d: give machine.Version(%[1]d) to machine.New", since, version)
	}
	return base.Version(since)
}

// Version returns the version of the machine that the shard runs, which may be below this build's.
func (v *View) Version() int { return int(v.open().Version()) }

// Version returns the version of the machine that the shard runs, which may be below this build's.
// It is the same on every replica.
func (tx *Tx) Version() int { return tx.view.Version() }
