package watch

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/probe"
)

// batchProbes bounds the probes that run between two batches of entries, so that they hold no command up for
// long. A batch takes no further key once it has this many, and no more of a key's queries or of its commands.
const batchProbes = 128

// review must follow any change to a line's classes in doubt, or to its turns.
func (t *Table[Caller]) review(l *line[Caller]) {
	if l.commands.empty() {
		t.endTurns(l)
	}
	switch {
	case l.queries.empty() && !l.mayProbeCommands():
		l.ready.leave()
	case l.ready.in == nil:
		t.held.ready.pushBack(&l.ready)
	}
}

func (l *line[Caller]) mayProbeCommands() bool { return !l.commands.empty() && !l.turns.spent() }

// Probes returns the calls that are to be probed next. They stay in doubt until they are given to Probed.
func (t *Table[Caller]) Probes() (probes []probe.Probe) {
	if t.held == nil {
		return nil
	}
	for k := t.held.ready.first; k != nil && len(probes) < batchProbes; k = k.next {
		probes = appendProbes(probes, &k.value.queries)
		if k.value.mayProbeCommands() {
			probes = appendProbes(probes, &k.value.commands)
		}
	}
	return probes
}

func appendProbes[Caller any](probes []probe.Probe, classes *list[*class[Caller]]) []probe.Probe {
	for k, n := classes.first, 0; k != nil && n < batchProbes; k, n = k.next, n+1 {
		probes = append(probes, probe.Probe{Call: k.value.call})
	}
	return probes
}

// Probed acts on what was found, and removes the watches that are to be woken. The probes must have seen every
// change that the table has been told of.
func (t *Table[Caller]) Probed(probes []probe.Probe, now base.Time) (woken []*Watch[Caller]) {
	for len(probes) > 0 {
		n := 1
		for n < len(probes) && probes[n].Key == probes[0].Key {
			n++
		}
		if l := t.line(probes[0].Key); l != nil {
			woken = t.probedLine(l, probes[:n], now, woken)
		}
		probes = probes[n:]
	}
	return woken
}

func (t *Table[Caller]) probedLine(l *line[Caller], probes []probe.Probe, now base.Time, woken []*Watch[Caller]) []*Watch[Caller] {
	commands, takers := false, false
	for _, p := range probes {
		c := t.held.classes[p.Call]
		switch {
		case c == nil: // Its watches have left since the probe was asked for.
		case p.Verdict == probe.Waits:
			t.block(c, now.Add(p.Wait), p.Read)
		case p.Verdict == probe.Takes:
			woken = t.giveTurns(c, now, woken)
		default:
			woken = t.wakeAll(c, woken)
		}
		if l.classes == 0 {
			return woken
		}
		commands, takers = commands || p.Command, takers || p.Verdict == probe.Takes
	}
	if commands && !takers {
		t.endTurns(l)
	}
	l.ready.leave() // Other keys go first in the next batch.
	t.review(l)
	return woken
}
