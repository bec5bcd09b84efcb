package hook

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/base"
)

// Option is what machine.Option is defined as. It sets one of a call's Options.
type Option struct {
	sets   setting
	values Options
}

type setting uint8

const (
	setsRead setting = iota + 1
	setsIdempotencyKey
)

// Options is what a call's options come to.
type Options struct {
	// Read is a machine.Consistency.
	Read           uint8
	IdempotencyKey string
}

// ReadOption returns the option that sets Options.Read.
func ReadOption(read uint8) Option { return Option{setsRead, Options{Read: read}} }

// IdempotencyOption returns the option that sets Options.IdempotencyKey.
func IdempotencyOption(key string) Option {
	return Option{setsIdempotencyKey, Options{IdempotencyKey: key}}
}

// Apply adds option, in place of any earlier one of its kind.
func (o *Options) Apply(option Option) error {
	switch option.sets {
	case setsRead:
		o.Read = option.values.Read
	case setsIdempotencyKey:
		o.IdempotencyKey = option.values.IdempotencyKey
		// From here on an empty key means none, so this is the last place that can tell.
		if o.IdempotencyKey == "" {
			return errors.New("the idempotency key is empty: give one that names this request, or leave it out")
		}
		if size := len(o.IdempotencyKey); size > base.MaxIdempotencyKeyBytes {
			return fmt.Errorf("the idempotency key is %d bytes, over the limit of %d: use a hash of it", size, base.MaxIdempotencyKeyBytes)
		}
		if !utf8.ValidString(o.IdempotencyKey) {
			return errors.New("the idempotency key is not UTF-8: write raw bytes in hex")
		}
	}
	return nil
}
