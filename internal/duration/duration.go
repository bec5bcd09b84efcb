// Package duration reads a length of time as people write it, alike in flags, variables, URLs and JSON.
package duration

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"
)

// ErrAmbiguous is the error for "1M", which is a minute to some programs and a month to others.
var ErrAmbiguous = errors.New("the unit M is ambiguous, since it may mean minutes or months: write 1m for a minute, or 30d for 30 days")

var (
	errForm    = errors.New("give a time with its unit (ms, s, m, h or d), such as 500ms, 10s, 1h30m or 7d")
	errTooLong = errors.New("give a time below 292 years")
)

// term matches the number and the unit at the start of a text.
var term = regexp.MustCompile(`^\s*(\d+\.?\d*|\.\d+)\s*(\pL+)\s*`)

// Parse reads what [time.ParseDuration] does. It also takes d for 24 hours, spaces around a unit,
// and a unit in capitals where that has one meaning.
func Parse(text string) (time.Duration, error) {
	rest, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
	if !negative {
		rest = strings.TrimPrefix(rest, "+")
	}
	if rest == "0" {
		return 0, nil
	}
	var total time.Duration
	var units []string
	for rest != "" || len(units) == 0 {
		match := term.FindStringSubmatch(rest)
		if match == nil {
			return 0, errForm
		}
		length, err := lengthOf(match[1], strings.ToLower(match[2]))
		if err != nil {
			return 0, err
		}
		if length > math.MaxInt64-total {
			return 0, errTooLong
		}
		total += length
		units = append(units, match[2])
		rest = rest[len(match[0]):]
	}
	if mayMeanMonths(units) {
		return 0, ErrAmbiguous
	}
	if negative {
		return -total, nil
	}
	return total, nil
}

func lengthOf(number, unit string) (time.Duration, error) {
	times := int64(1)
	if unit == "d" {
		unit, times = "h", 24
	}
	if _, err := time.ParseDuration("1" + unit); err != nil {
		return 0, errForm
	}
	length, err := time.ParseDuration(number + unit)
	if err != nil || int64(length) > math.MaxInt64/times {
		return 0, errTooLong
	}
	return length * time.Duration(times), nil
}

// mayMeanMonths reports whether there is a capital M that neither follows hours nor precedes seconds.
func mayMeanMonths(units []string) bool {
	for i, unit := range units {
		afterHours := i > 0 && strings.EqualFold(units[i-1], "h")
		beforeSeconds := i+1 < len(units) && strings.EqualFold(units[i+1], "s")
		if unit == "M" && !afterHours && !beforeSeconds {
			return true
		}
	}
	return false
}
