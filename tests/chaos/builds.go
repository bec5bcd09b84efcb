package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"

	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

// builds are the daemons that a run's nodes may have.
type builds struct {
	current string
	// previous is the last release's, for as long as nodes may run it. Otherwise it is empty.
	previous string
}

// releasedFaultd is where the last release has proctest.Faultd.
const releasedFaultd proctest.Program = "github.com/shardd/shardd/internal/proctest/faultd"

// compile builds this tree's daemon and, for a mixed run, the last release's.
func compile(ctx context.Context, dir string, mixed bool) (b builds, err error) {
	b.current, err = proctest.Faultd.Build(ctx, dir)
	if err != nil || !mixed {
		return b, err
	}
	release, err := proctest.ExtractLastRelease(ctx, filepath.Join(dir, "release"))
	if err != nil {
		return b, err
	}
	b.previous, err = release.Build(ctx, releasedFaultd)
	return b, err
}

func (b *builds) mixed() bool { return b.previous != "" }

// mix draws the build with which each node that is down will start. The first node always gets the
// current one. The last keeps the previous one, so that the cluster version cannot rise by itself.
func (b *builds) mix(nodes []*proctest.Node, random *rand.Rand, journal *log.Logger) {
	for i, n := range nodes[:len(nodes)-1] {
		if !b.mixed() || n.State() != proctest.Down {
			continue
		}
		if i == 0 || random.IntN(2) == 0 {
			n.Binary = b.current
			journal.Printf("%s gets this build", n.Name)
		} else {
			n.Binary = b.previous
			journal.Printf("%s gets the last release", n.Name)
		}
	}
}

// upgrade restarts those of the nodes that lack the current build with it, one at a time.
func (b *builds) upgrade(ctx context.Context, nodes []*proctest.Node) error {
	for _, n := range nodes {
		if n.Binary == b.current {
			continue
		}
		n.Binary = b.current
		if err := errors.Join(n.Terminate(ctx), n.Start(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// raise ends the mixing: it upgrades every node, and then the cluster.
func (b *builds) raise(ctx context.Context, cluster *proctest.Cluster) error {
	b.previous = ""
	if err := b.upgrade(ctx, cluster.Nodes); err != nil {
		return fmt.Errorf("cannot upgrade the nodes: %w", err)
	}
	// It is refused until the controller has recorded the nodes' new builds.
	return proctest.Await(ctx, "the cluster version to rise", func() error {
		return cluster.Finish(ctx)(cluster.Client.Admin().Upgrade(ctx, &sharddpb.UpgradeRequest{Cluster: true}))
	})
}
