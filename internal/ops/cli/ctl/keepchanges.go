package ctl

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/duration"
)

// retention is the flag --keep-changes: a length of time, or zero for off.
type retention time.Duration

func (r *retention) Set(text string) error {
	if word := strings.ToLower(strings.TrimSpace(text)); word == "off" || word == "0" {
		*r = 0
		return nil
	}
	length, err := duration.Parse(text)
	if err != nil {
		return err
	}
	// Rounded down to milliseconds, a shorter time would turn it off.
	if length != 0 && length < time.Millisecond {
		return errors.New("give a time from 1s to 30d, or off")
	}
	*r = retention(length)
	return nil
}

func (r retention) String() string {
	const day = 24 * time.Hour
	switch length := time.Duration(r); {
	case length == 0:
		return ""
	case length > day && length%day == 0:
		return fmt.Sprintf("%dd", length/day)
	case length%time.Hour == 0:
		return fmt.Sprintf("%dh", length/time.Hour)
	default:
		return length.String()
	}
}

func (*retention) Type() string { return "duration" }

func (r retention) milliseconds() uint64 { return uint64(time.Duration(r).Milliseconds()) }
