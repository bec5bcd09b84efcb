package chaos

import (
	"math/rand/v2"
	"time"
)

// deck deals its cards in a random order, and all of them before any twice, so that even a short run
// has many kinds.
type deck[Card any] struct{ left []Card }

func (d *deck[Card]) deal(random *rand.Rand, all func() []Card) Card {
	if len(d.left) == 0 {
		d.left = shuffled(random, all())
	}
	next := d.left[0]
	d.left = d.left[1:]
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
