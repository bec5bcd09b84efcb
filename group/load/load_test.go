package load

import (
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
)

// sampled returns a meter that has sampled each letter of keys, ten times over.
func sampled(keys string) *Meter {
	m := new(Meter)
	for _, key := range strings.Repeat(keys, 10) {
		m.Sample(base.Position(key))
	}
	return m
}

func TestMiddleSharesTheCallsOut(t *testing.T) {
	m := sampled("aabcdd")
	if _, hot := m.Hot(); hot || m.Middle() != "c" {
		t.Errorf("the middle is %q, and a key is hot: %v", m.Middle(), hot)
	}
}

func TestKeyWithMostOfTheCallsIsHotAndLeavesNoMiddle(t *testing.T) {
	m := sampled("abbbbbbbbc")
	if position, hot := m.Hot(); !hot || position != "b" || m.Middle() != "" {
		t.Errorf("the middle is %q, and %q is hot: %v", m.Middle(), position, hot)
	}
}

func TestFewSamplesShowNothing(t *testing.T) {
	m := sampled("a")
	if _, hot := m.Hot(); hot || m.Middle() != "" {
		t.Errorf("the middle is %q, and a key is hot: %v", m.Middle(), hot)
	}
}

func TestNewSamplesReplaceTheOldest(t *testing.T) {
	m := sampled("ab")
	for range maxSamples {
		m.Sample("z")
	}
	if position, hot := m.Hot(); !hot || position != "z" {
		t.Errorf("%q is hot: %v", position, hot)
	}
}

func TestSamplingIsBoundedInEachTick(t *testing.T) {
	var m Meter
	for tick := 1; tick <= 2; tick++ {
		allowed := 0
		for range 100 {
			if m.MaySample(tick) {
				allowed++
			}
		}
		if allowed != samplesPerTick {
			t.Errorf("tick %d allowed %d samples", tick, allowed)
		}
	}
}

func TestIdlePeriodClearsRatesAndSamples(t *testing.T) {
	m := sampled("abcd")
	m.Count(10, 4)
	m.EndPeriod(2 * time.Second)
	if m.Rates() != (Rates{Reads: 5, Writes: 2}) || !m.Active() {
		t.Errorf("the rates are %+v", m.Rates())
	}
	m.EndPeriod(2 * time.Second)
	if m.Active() || m.Middle() != "" {
		t.Errorf("an idle meter has rates %+v and middle %q", m.Rates(), m.Middle())
	}
}
