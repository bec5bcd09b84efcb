package disk

import (
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/pebbledb"
)

// Identity says whose a data directory is.
type Identity struct {
	Node base.NodeID
	Name string
	// Cluster is zero until Bind.
	Cluster base.ClusterID
	// Founder is set on the node that founded the cluster.
	Founder bool
	// Boot rises durably at each Open.
	Boot uint64
}

// label is the body of an identity file. A log directory's has only Node, Name and Holds.
type label struct {
	Node    base.NodeID `json:"node"`
	Name    string      `json:"name"`
	Holds   holding     `json:"holds"`
	Cluster clusterText `json:"cluster,omitzero"`
	Founder bool        `json:"founder,omitzero"`
	// Boot is zero until the data directory is complete. Until then it has promised nothing.
	Boot uint64 `json:"boot,omitzero"`
}

// holding says which DBs a directory holds.
type holding string

const (
	holdsBoth  holding = "state and log"
	holdsState holding = "state"
	holdsLog   holding = "log"
)

type clusterText base.ClusterID

func (c clusterText) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, c[:]), nil }

func (c *clusterText) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(c)) {
		return errors.New("a cluster's ID has the wrong length")
	}
	_, err := hex.Decode(c[:], text)
	return err
}

func decodeLabel(path string, sealed []byte) (label, error) {
	l, err := unseal[label](path, identityFile, sealed)
	if err == nil && (l.Node == 0 || l.Node > base.MaxNodeID || l.Holds != holdsBoth && l.Holds != holdsState && l.Holds != holdsLog) {
		err = pebbledb.Damaged(path, errors.New("it does not describe a node's directory"))
	}
	return l, err
}

func (d directory) writeLabel(l label) error { return d.replace(identityFile, seal(identityFile, l)) }

// Identity returns whose directory this is. It is safe from any goroutine, and never waits for the disk.
func (d *Disk) Identity() Identity {
	l := d.label.Load()
	return Identity{Node: l.Node, Name: l.Name, Cluster: base.ClusterID(l.Cluster), Founder: l.Founder, Boot: l.Boot}
}

// Bind makes the node a member of cluster, durably and for good. Binding to the same cluster again
// changes nothing.
func (d *Disk) Bind(cluster base.ClusterID, founder bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	l := *d.label.Load()
	switch bound := base.ClusterID(l.Cluster); {
	case d.closed:
		return errClosed
	case cluster.IsZero():
		return errors.New("cannot bind a node to the zero cluster ID")
	case bound == cluster:
		return nil
	case !bound.IsZero():
		return fmt.Errorf("%q is %w: it belongs to cluster %s, not %s; join the right cluster, or %s",
			d.data.path, ErrForeign, bound, cluster, pebbledb.StartEmpty)
	}
	if err := d.checkInPlace(); err != nil {
		return err
	}
	l.Cluster, l.Founder = clusterText(cluster), founder
	return d.setLabel(l)
}

func (d *Disk) setLabel(l label) error {
	if err := d.data.writeLabel(l); err != nil {
		return err
	}
	d.label.Store(&l)
	return nil
}
