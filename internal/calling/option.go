package calling

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/base"
)

// Option is what machine.Option is defined as. It sets one of a call's Options.
type Option option

type option = struct {
	sets   setting
	values Options
}

type setting uint8

const (
	setsRead setting = iota + 1
	setsIdempotencyKey
	setsAfter
)

// Options is what a call's options come to.
type Options struct {
	// Read is a machine.Consistency.
	Read           uint8
	IdempotencyKey string
	// After is the key after which a scan resumes, or nil.
	After *string
}

// ReadOption returns the option that sets Options.Read.
func ReadOption(read uint8) Option { return Option{setsRead, Options{Read: read}} }

// IdempotencyOption returns the option that sets Options.IdempotencyKey.
func IdempotencyOption(key string) Option {
	return Option{setsIdempotencyKey, Options{IdempotencyKey: key}}
}

// AfterOption returns the option that sets Options.After.
func AfterOption(key string) Option { return Option{setsAfter, Options{After: &key}} }

// OptionsOf returns what a call's machine.Options come to. Of two of one kind, the later counts.
func OptionsOf[O ~option](options []O) (Options, error) {
	all, err := combine(options)
	if all.After != nil {
		return Options{}, errors.New("machine.After resumes a scan, and means nothing to a call on one key")
	}
	return all, err
}

// ScanOptionsOf is OptionsOf for a scan.
func ScanOptionsOf[O ~option](options []O) (Options, error) {
	all, err := combine(options)
	if all.IdempotencyKey != "" {
		return Options{}, errors.New("a scan only reads, and only a command takes an idempotency key")
	}
	return all, err
}

func combine[O ~option](options []O) (all Options, _ error) {
	for _, given := range options {
		switch o := option(given); o.sets {
		case setsRead:
			all.Read = o.values.Read
		case setsAfter:
			all.After = o.values.After
		case setsIdempotencyKey:
			all.IdempotencyKey = o.values.IdempotencyKey
			if err := checkIdempotencyKey(all.IdempotencyKey); err != nil {
				return Options{}, err
			}
		}
	}
	return all, nil
}

func checkIdempotencyKey(key string) error {
	switch {
	case key == "": // From here on an empty key means none, so this is the last place that can tell.
		return errors.New("the idempotency key is empty: give one that names this request, or leave it out")
	case len(key) > base.MaxIdempotencyKeyBytes:
		return fmt.Errorf("the idempotency key is %d bytes, over the limit of %d: use a hash of it", len(key), base.MaxIdempotencyKeyBytes)
	case !utf8.ValidString(key):
		return errors.New("the idempotency key is not UTF-8: write raw bytes in hex")
	}
	return nil
}
