//go:build upgrade

package upgrade

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/tests/upgrade/meter"
)

// upgrade is a cluster on its way from the old build to the new, with what it must not lose.
type upgrade struct {
	*rig
	keepsakes keepsakes
	loads     loads
}

func TestUpgradeFromTheLastReleaseUnderLoad(t *testing.T) {
	u := &upgrade{rig: newRig(t)}
	n1, n2, n3 := u.Nodes[0], u.Nodes[1], u.Nodes[2]
	u.keepsakes = u.furnish()
	u.loads = loads{u.startLoad(u.old), u.startLoad(u.new)}
	u.awaitProgress(u.loads)
	before, err := u.backUp(u.old)
	u.must(err)

	u.restart(n1, u.new)
	u.serveFrom(n1)
	u.riseIsRefusedFor(n2, n3)
	u.run(u.new, "upgrade", "--cluster", "--hold")
	u.expectVersion(version{Number: 1, Held: true})

	// The old leader restarts first, so all that it knows of the hold has been through its disk.
	u.restart(n2, u.old)
	u.serveFrom(n2)
	u.refused(u.new, "upgrade", "--cluster")
	u.restart(n2, u.new)
	u.serveFrom(n2)
	u.expectVersion(version{Number: 1, Held: true})
	mixed, err := u.backUp(u.new)
	u.must(err)
	u.restart(n3, u.new)
	u.serveFrom(n3)

	// n3 goes back, on a directory that the new build has led from.
	u.restart(n3, u.old)
	u.serveFrom(n3)
	u.lead(n1)
	u.riseIsRefusedFor(n3)
	u.restart(n3, u.new)
	u.expectVersion(version{Number: 1, Held: true})

	u.expectLogged(commands)
	u.step("raise the cluster version")
	u.insist(u.new, "upgrade", "--cluster")
	u.expectVersion(version{Number: 2})
	u.expectLogged(effects)
	u.oldBuildIsRefusedOnTheDirectoryOf(n3)
	u.oldBuildIsRefusedAsANewNode()
	u.serveFrom(n1)
	backups := map[string]backup{"-before": before, "-mixed": mixed}
	if after, err := u.backUp(u.old); err == nil {
		backups["-after"] = after
	} else {
		u.failedByName(after, err)
	}

	receipts := u.stop(u.loads)
	u.step("account for %d commands", len(receipts))
	for suffix, b := range backups {
		u.restore(b, suffix)
	}
	u.audit(meter.Space, receipts, true)
	for suffix, b := range backups {
		u.audit(meter.Space+suffix, b.holds, false)
		u.checkKeepsakes(u.keepsakes, u.new, suffix)
	}
	u.verify(u.new)
	u.step("done")
}

// serveFrom has one node lead everything through some load and some changes, which the others must
// then have applied alike. The shardctl of each build must find the keepsakes.
func (u *upgrade) serveFrom(n *proctest.Node) {
	u.t.Helper()
	u.step("serve from %s, which has the %s build", n.Name, u.buildOf(n).name)
	u.lead(n)
	u.reshape(n)
	u.awaitProgress(u.loads)
	u.checkKeepsakes(u.keepsakes, u.old, "")
	u.checkKeepsakes(u.keepsakes, u.new, "")
	u.verify(u.buildOf(n))
}

// riseIsRefusedFor checks that the version cannot be raised, and that the refusal names the old nodes.
func (u *upgrade) riseIsRefusedFor(old ...*proctest.Node) {
	u.t.Helper()
	reason := u.refused(u.new, "upgrade", "--cluster")
	for _, n := range old {
		if !strings.Contains(reason, n.Name) {
			u.t.Fatalf("the refusal to raise the version does not name %s: %s", n.Name, reason)
		}
	}
}

// namesTheVersion reports whether a message gives a version or a format as its cause.
func namesTheVersion(message string) bool {
	return strings.Contains(message, "version") || strings.Contains(message, "newer")
}

func (u *upgrade) oldBuildIsRefusedOnTheDirectoryOf(n *proctest.Node) {
	u.t.Helper()
	u.step("start the old build on the directory of %s", n.Name)
	u.must(u.Settle(u.ctx))
	u.must(n.Terminate(u.ctx))
	before := u.filesIn(n.DataDir())
	stray, err := u.StartStray(proctest.Mistake{Binary: u.old.meterd, Name: n.Name, DataDir: n.DataDir(), Address: n.Address})
	u.must(err)
	u.await("the old build to exit", func() error {
		if _, exited := stray.ExitCode(); !exited {
			return errors.New("it runs, and its log ends:\n" + stray.LogTail())
		}
		return nil
	})
	if code, _ := stray.ExitCode(); code != 1 || !namesTheVersion(stray.LogTail()) {
		u.t.Fatalf("the old build exited %d, and said:\n%s", code, stray.LogTail())
	}
	if !maps.Equal(before, u.filesIn(n.DataDir())) {
		u.t.Fatalf("the old build changed the directory of %s", n.Name)
	}
	u.must(n.Start(u.ctx))
	u.must(u.Settle(u.ctx))
}

// filesIn returns the contents of every file under a directory, by name.
func (r *rig) filesIn(dir string) map[string]string {
	r.t.Helper()
	files := map[string]string{}
	r.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		contents, err := os.ReadFile(path)
		files[path] = string(contents)
		return err
	}))
	return files
}

func (u *upgrade) oldBuildIsRefusedAsANewNode() {
	u.t.Helper()
	u.step("start the old build as a new node")
	stray, err := u.StartStray(proctest.Mistake{Binary: u.old.meterd, Name: "latecomer"})
	u.must(err)
	defer u.KillStrays()
	u.await("the old build to say why it cannot join", func() error {
		if log := stray.LogTail(); !strings.Contains(log, "cluster version") {
			return errors.New("its log ends:\n" + log)
		}
		return nil
	})
	if members := ask[[]struct{ Name string }](u.rig, u.new, "nodes"); len(members) != len(u.Nodes) {
		u.t.Fatalf("the members are %v", members)
	}
}

// backup is a directory that shardctl has filled, and the commands that were acknowledged before that.
type backup struct {
	dir   string
	holds []meter.Receipt
}

func (u *upgrade) backUp(b build) (backup, error) {
	u.step("take a backup with the %s shardctl", b.name)
	taken := backup{dir: filepath.Join(u.t.TempDir(), "backup"), holds: u.loads.acknowledged()}
	_, err := u.try(b, "backup", taken.dir)
	return taken, err
}

// failedByName checks that a backup that failed says why, and has left nothing that passes for one.
func (u *upgrade) failedByName(b backup, err error) {
	u.t.Helper()
	if f, ok := errors.AsType[*failure](err); !ok || f.code != 1 || !namesTheVersion(f.stderr) {
		u.t.Fatalf("the backup failed, and not by name: %v", err)
	}
	u.step("%v", err)
	u.refused(u.new, "backup", "verify", b.dir)
}

// restore makes a backup's spaces again beside the originals, with a suffix on their names.
func (u *upgrade) restore(b backup, suffix string) {
	u.t.Helper()
	for _, space := range []string{meter.Space, meter.KVSpace, meter.LockSpace, roamingSpace} {
		u.run(u.new, "restore", b.dir, space, "--as", space+suffix)
	}
}
