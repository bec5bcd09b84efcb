// Package ratelimit is an example machine in which each key is a token bucket, shared by all the
// processes that call it.
//
// A bucket is stored as the one time at which it will be full again. It is deleted then, so a key
// that has gone quiet takes no room.
package ratelimit

import (
	"fmt"
	"time"

	"github.com/shardd/shardd/machine"
)

// MaxRefill bounds the time in which an empty bucket fills.
const MaxRefill = 366 * 24 * time.Hour

var (
	// Machine is what a node needs to serve buckets.
	Machine = machine.New("ratelimit")
	// ErrLimit refuses a Limit that is out of bounds.
	ErrLimit = machine.NewError(Machine, "bad limit")

	fullAt = machine.NewValue[time.Time](Machine, "full")
)

// Limit is a bucket that holds Burst tokens, and gains one in Every. A key's callers should agree on it.
type Limit struct {
	Burst int           `json:"burst"`
	Every time.Duration `json:"every"`
}

// Check returns ErrLimit if Take would.
func (l Limit) Check() error {
	if l.Burst < 1 || l.Every < time.Microsecond || int64(l.Burst) > int64(MaxRefill/l.Every) {
		return ErrLimit.With(fmt.Sprintf("%d tokens, one every %v: give at least 1 and 1µs, and no more than refill in a year", l.Burst, l.Every))
	}
	return nil
}

// Verdict says whether a token was taken. If so it has how many are left, and if not, when there
// will be one.
type Verdict struct {
	Allowed    bool          `json:"allowed"`
	Left       int           `json:"left"`
	RetryAfter time.Duration `json:"retry_after"`
}

// Take takes a token if there is one.
var Take = machine.NewCommand(Machine, "take", func(tx *machine.Tx, limit Limit) (Verdict, error) {
	if err := limit.Check(); err != nil {
		return Verdict{}, err
	}
	// The tokens that are missing, with this one, as the time that they take to come back.
	debt := max(fullAt.Get(tx).Sub(tx.Now()), 0) + limit.Every
	spare := time.Duration(int64(limit.Burst)*int64(limit.Every)) - debt
	if spare < 0 {
		return Verdict{RetryAfter: -spare}, nil
	}
	fullAt.Set(tx, tx.Now().Add(debt))
	tx.ExpireAt(tx.Now().Add(debt))
	return Verdict{Allowed: true, Left: int(spare / limit.Every)}, nil
})
