package chaos

import (
	"math/rand/v2"
	"slices"
	"time"
)

// deck deals its cards in a random order, and all of them before any twice, so that even a short run
// has many kinds.
type deck[Card any] struct {
	left []Card
	// owed counts the cards on top that must be dealt, however little time there is.
	owed int
}

// stack starts a deck with those of the cards that are wanted, and owes them.
func (d *deck[Card]) stack(cards []Card, wanted func(Card) bool) {
	d.left = slices.DeleteFunc(cards, func(c Card) bool { return !wanted(c) })
	d.owed = len(d.left)
}

func (d *deck[Card]) deal(random *rand.Rand, all func() []Card) Card {
	if len(d.left) == 0 {
		d.left = shuffled(random, all())
	}
	next := d.left[0]
	d.left = d.left[1:]
	d.owed = max(0, d.owed-1)
	return next
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// between returns a time from zero up to limit.
func between(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}
