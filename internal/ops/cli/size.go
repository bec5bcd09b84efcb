package cli

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// maxSize keeps every size exact in JSON.
const maxSize = 1<<53 - 1

// Size is a flag for a number of bytes, with a unit in any letter case. KiB and K are 1,024 bytes
// and KB is 1,000, and so on up to terabytes.
type Size struct{ Bytes uint64 }

// Set parses text.
func (s *Size) Set(text string) error {
	form := regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i|ib|b)?|b|bytes?)?\s*$`)
	parts := form.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return errors.New("give a number of bytes, or a size with its unit, such as 64KiB, 256MiB or 1.5GiB")
	}
	size, err := strconv.ParseFloat(parts[1], 64)
	if prefix := parts[2]; prefix != "" {
		step := 1024.0
		if parts[3] == "b" {
			step = 1000
		}
		size *= math.Pow(step, float64(1+strings.Index("kmgt", prefix)))
	}
	_, fraction, _ := strings.Cut(parts[1], ".")
	switch {
	case err != nil || size > maxSize:
		return errors.New("give a size below 8192TiB")
	case parts[2] == "" && len(fraction) == 3 && size == math.Trunc(size):
		return errors.New("the point may part thousands or start a fraction: give the number in digits alone")
	case size > 0 && size < 1:
		return errors.New("that is less than one byte: a fraction needs a larger unit, such as 1.5GiB")
	case parts[2] == "" && size != math.Trunc(size):
		return errors.New("a fraction needs a unit, such as 1.5GiB")
	}
	s.Bytes = uint64(math.Round(size))
	return nil
}

// String is empty until the flag has a value, so that help shows no default of zero.
func (s *Size) String() string {
	if s.Bytes == 0 {
		return ""
	}
	return strconv.FormatUint(s.Bytes, 10)
}

// Type names the flag's value in help.
func (*Size) Type() string { return "size" }
