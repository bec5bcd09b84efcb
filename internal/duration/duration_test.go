package duration

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1d": 24 * time.Hour, "1D": 24 * time.Hour, "1.5d": 36 * time.Hour, "1d 12h": 36 * time.Hour, "010s": 10 * time.Second,
		"1m": time.Minute, "500MS": 500 * time.Millisecond, " 10 S ": 10 * time.Second, ".5s": 500 * time.Millisecond,
		"1H30M": 90 * time.Minute, "1M30S": 90 * time.Second, "-1d": -24 * time.Hour, "0": 0,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestWhatMayMeanAnotherTimeIsRefused(t *testing.T) {
	for words, texts := range map[string][]string{
		"ambiguous":     {"1M", "1 M", "6M15d", "1M12H"},
		"with its unit": {"", "-", "5", "d", "1m30", "1 5s", "1,5s", "1mo", "1y", "1e3s", "--1s", "1h-5m", "1:30"},
		"292 years":     {"106752d", "106751d24h", "99999999999999999999s"},
	} {
		for _, text := range texts {
			if got, err := Parse(text); err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("%q is %v, %v; want an error with %q", text, got, err, words)
			}
		}
	}
}

func TestWhatGoPrintsReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Min(0).Draw(t, "nanoseconds"))
		if got, err := Parse(want.String()); got != want || err != nil {
			t.Fatalf("%v reads as %v, %v", want, got, err)
		}
	})
}
