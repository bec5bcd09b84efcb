package chaos

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	slipsPerRound = 2
	// A slip goes unnoticed for long enough that elections end and the controller acts on what it sees.
	minUnnoticed, maxUnnoticed = 3 * electionTimeout, 8 * electionTimeout
	// slipRepairAfter is the default, which outlasts any slip. After it the cluster would rightly come to
	// rely on a stray, and killing that would be the loss of a disk.
	slipRepairAfter = 5 * time.Minute
)

// A slip is a fault of people. It is made in a cluster at full strength, on nodes of which the first
// few hold a shard that is under load. It may leave nodes down and strays running.
type slip struct {
	name string
	make func(b *bungler, ctx context.Context, nodes []*proctest.Node) error
}

func slips() []slip {
	return []slip{
		{"missing-directory", (*bungler).missMounts},
		{"swapped-directories", (*bungler).swapDirectories},
		{"foreign-directory", (*bungler).useForeignDirectory},
		{"older-directory", (*bungler).useOlderDirectory},
		{"namesakes", (*bungler).startNamesakes},
		{"clock-at-boot", (*bungler).bootWithWrongClock},
		{"space-made-again", (*bungler).makeSpaceAgain},
	}
}

// SlipNames returns what Options.Slip may be.
func SlipNames() (names []string) {
	for _, s := range slips() {
		names = append(names, s.name)
	}
	return names
}

// bungler makes slips, and puts each right again as its maker would on noticing it.
type bungler struct {
	cluster *proctest.Cluster
	// dir takes the directories that slips need.
	dir     string
	random  *rand.Rand
	journal *log.Logger
	deck    deck[slip]
	// only is the name of the one slip to make, or empty for all.
	only string
	// dealt counts the slips so far, by name.
	dealt map[string]int
}

func (b *bungler) choices() []slip {
	return slices.DeleteFunc(slips(), func(s slip) bool { return b.only != "" && s.name != b.only })
}

// bungle makes a round's slips while a space is under load. After each, the cluster must have the
// same members as before, and come back to full strength.
func (b *bungler) bungle(ctx context.Context, space string) error {
	if err := b.cluster.Settle(ctx); err != nil {
		return err
	}
	members, err := b.liveMembers(ctx)
	if err != nil {
		return err
	}
	for range slipsPerRound {
		next := b.deck.deal(b.random, b.choices)
		nodes, err := b.holdersFirst(ctx, space)
		if err != nil {
			return err
		}
		b.journal.Printf("%s: %v", next.name, names(nodes))
		if err := next.make(b, ctx, nodes); err != nil {
			return fmt.Errorf("%s: %w", next.name, err)
		}
		if err := b.putRight(ctx, members); err != nil {
			return fmt.Errorf("after %s: %w", next.name, err)
		}
		b.dealt[next.name]++
	}
	return nil
}

// holdersFirst returns the nodes in a random order, with the voters of one of a space's shards in front.
func (b *bungler) holdersFirst(ctx context.Context, space string) ([]*proctest.Node, error) {
	shards, err := b.cluster.Client.Admin().Shards(ctx, &sharddpb.ListShardsRequest{Space: space})
	if err != nil {
		return nil, err
	}
	voters := shuffled(b.random, shards)[0].GetVoters()
	var holders, others []*proctest.Node
	for _, n := range shuffled(b.random, slices.Clone(b.cluster.Nodes)) {
		if slices.Contains(voters, n.Name) {
			holders = append(holders, n)
		} else {
			others = append(others, n)
		}
	}
	return append(holders, others...), nil
}

// liveMembers returns the IDs of the live members, by name.
func (b *bungler) liveMembers(ctx context.Context) (map[string]uint64, error) {
	listed, err := b.cluster.Client.Admin().Nodes(ctx)
	members := map[string]uint64{}
	for _, n := range listed {
		if n.GetLive() {
			members[n.GetNode().GetName()] = n.GetNode().GetId()
		}
	}
	return members, err
}

// putRight stops the strays, and starts the real nodes on their own directories.
func (b *bungler) putRight(ctx context.Context, members map[string]uint64) error {
	b.journal.Print("put it right")
	b.cluster.KillStrays()
	if err := b.cluster.Restore(ctx); err != nil {
		return err
	}
	err := proctest.Await(ctx, "the real nodes to be members", func() error {
		now, err := b.liveMembers(ctx)
		for name, id := range members {
			if err == nil && now[name] != id {
				err = fmt.Errorf("the live ones are %v, and were %v", now, members)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return b.cluster.Settle(ctx)
}

// overlook lets a slip go unnoticed for a while.
func (b *bungler) overlook(ctx context.Context) error {
	return sleep(ctx, minUnnoticed+between(b.random, maxUnnoticed-minUnnoticed))
}
