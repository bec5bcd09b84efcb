package disk

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/shardd/shardd/internal/lineage"
)

// ErrOlderCopy means that a peer remembers a later state of the directory.
var ErrOlderCopy = errors.New("an older copy")

// OlderCopy explains why the node may not run from this directory, and what to do.
func (d *Disk) OlderCopy(finding *lineage.Finding) error {
	return fmt.Errorf("%q is %w of this node's data: node %q remembers a later state of it, so this node has gone back "+
		"in time, may have forgotten votes and acknowledged writes, and must not vote. If the newest directory still "+
		"exists, start from that. If not, keep this one, and bring the other nodes up. Once `shardctl status` shows a "+
		"leader for every shard, move it aside and start the node empty, so that it is refilled. Only if some shard "+
		"cannot do without this copy, start with --accept-older-copy=%s, which gives up the writes that it lacks",
		d.data.path, ErrOlderCopy, finding.Witness, finding.Code())
}

// readLineage refuses a directory that is known to be an older copy, unless the operator has quoted the
// finding's code. It only reads. A directory has no record until a peer has answered the node.
func (d *Disk) readLineage(accepted string) error {
	own, err := readSealed[lineage.Record](d.data, lineageFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if own.GoneBack != nil && own.GoneBack.Code() != accepted {
		return d.OlderCopy(own.GoneBack)
	}
	// The peers' other witnesses are worth more than keeping this node down.
	peers, err := readSealed[[]lineage.Moment](d.data, witnessFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.logger.Warn("ignoring the unreadable record of other nodes' starts; they will be learned again",
			"file", d.data.join(witnessFile))
		peers = nil
	}
	d.lineage = lineage.Stored{Own: own, Peers: peers}
	return nil
}

func readSealed[Body any](dir directory, name string) (body Body, err error) {
	sealed, err := dir.read(name)
	if err != nil {
		return body, err
	}
	return unseal[Body](dir.join(name), name, sealed)
}

// countStart ends the last start in the record, before anything is added to the log, and counts this one.
func (d *Disk) countStart(l label) error {
	was := d.lineage.Own
	own := was.Ended(lineage.Commits(d.Log.Commits()))
	if was.GoneBack != nil {
		d.logger.Warn("running from an older copy, as --accept-older-copy asks: acknowledged writes may be lost")
		own = was.Accepted(l.Boot)
	}
	l.Boot = max(l.Boot+1, own.Since)
	if err := d.setLabel(l); err != nil || !was.Running() && was.GoneBack == nil {
		return err
	}
	return d.WriteLineage(&lineage.Write{Own: &own})
}

// WriteLineage stores the node's record of its own starts, or what it remembers of its peers', durably.
func (d *Disk) WriteLineage(write *lineage.Write) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.checkInPlace(); err != nil {
		return err
	}
	if write.Own != nil {
		if err := d.data.replace(lineageFile, seal(lineageFile, write.Own)); err != nil {
			return err
		}
		d.lineage.Own = *write.Own
	}
	if write.PeersChanged {
		if err := d.data.replace(witnessFile, seal(witnessFile, write.Peers)); err != nil {
			return err
		}
		d.lineage.Peers = write.Peers
	}
	return nil
}

// Lineage returns what the directory holds of lineages. The caller must not change it.
func (d *Disk) Lineage() lineage.Stored {
	d.mu.Lock()
	defer d.mu.Unlock()
	stored := d.lineage
	stored.Commits = lineage.Commits(d.Log.Commits())
	return stored
}
