package bar

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// maxKeys is on how many keys a handler may be barred before it is barred on all the keys of its space. Each
// new key would otherwise cost another crash, or another goroutine that never ends.
const maxKeys = 8

// Bar is a row that is in force.
type Bar struct {
	*pb.BarRow
	Call Call
	// Why says what the call did, as the end of a sentence that begins with "since".
	Why string
	// EveryKey is set if the handler has so many bars that it runs on no key of the space.
	EveryKey bool
}

// Cause names the evidence for a bar in one word.
func (b Bar) Cause() string {
	switch b.GetHarm() {
	case pb.Harm_HARM_CRASH:
		return "crash"
	case pb.Harm_HARM_HANG:
		return "hang"
	case pb.Harm_HARM_DELAY:
		return "slow"
	default:
		return "suspected"
	}
}

func why(harm pb.Harm, node string) string {
	switch harm {
	case pb.Harm_HARM_CRASH:
		return "it crashed node " + node
	case pb.Harm_HARM_HANG:
		return "it hung on node " + node
	case pb.Harm_HARM_DELAY:
		return "it took too long on node " + node
	default:
		return "nodes died while it ran, most recently " + node
	}
}

// markEveryKey sets EveryKey in the bars of the handlers that have too many.
func markEveryKey(bars []Bar) {
	handlerOf := func(b Bar) suspect { return suspect{b.Call.anyKey(), Build(b.GetSuspect().GetBuild())} }
	keys := map[suspect]int{}
	for _, b := range bars {
		if b.Call.Entry == 0 {
			keys[handlerOf(b)]++
		}
	}
	for i, b := range bars {
		bars[i].EveryKey = b.Call.Entry == 0 && keys[handlerOf(b)] >= maxKeys
	}
}

// Set is the bars that one node obeys. It never changes, so any goroutine may ask it. A nil Set bars nothing.
type Set struct {
	// calls and handlers hold the words with which a call is refused. The keys of handlers have no Key.
	calls, handlers map[Call]string
	entries         []Bar
}

// newSet returns the set of those bars that a build has earned, or nil if there are none.
func newSet(bars []Bar, build Build) *Set {
	const advice = "; \"shardctl barred\" shows more"
	s := &Set{calls: map[Call]string{}, handlers: map[Call]string{}}
	for _, b := range bars {
		switch {
		case Build(b.GetSuspect().GetBuild()) != build:
		case b.Call.Entry != 0:
			s.entries = append(s.entries, b)
		case b.EveryKey:
			s.handlers[b.Call.anyKey()] = fmt.Sprintf("%s is barred on every key, since it has harmed nodes on %d or more%s",
				b.Call.Handler(), maxKeys, advice)
		default:
			s.calls[b.Call] = fmt.Sprintf("%s is barred on this key, since %s%s", b.Call.Handler(), b.Why, advice)
		}
	}
	if len(s.calls)+len(s.handlers)+len(s.entries) == 0 {
		return nil
	}
	return s
}

// Refuses returns why a call may not run, or nothing if it may.
func (s *Set) Refuses(space base.SpaceID, operation string, timer bool, key []byte) string {
	if s == nil {
		return ""
	}
	if why := s.handlers[Call{Space: space, Operation: operation, Timer: timer}]; why != "" {
		return why
	}
	return s.calls[Call{Space: space, Operation: operation, Timer: timer, Key: string(key)}]
}

// Parks returns why a replica that has applied its log up to an index must stop, or nothing if it need not.
func (s *Set) Parks(shard base.GroupID, applied base.Index) string {
	if s == nil {
		return ""
	}
	for _, b := range s.entries {
		if b.Call.Shard == shard && b.Call.Entry > applied {
			return fmt.Sprintf("entry %d holds %v, which is barred since %s; restart the node with a mended build",
				b.Call.Entry, b.Call, b.Why)
		}
	}
	return ""
}

// Shards returns the shards that have a barred entry.
func (s *Set) Shards() (shards []base.GroupID) {
	if s == nil {
		return nil
	}
	for _, b := range s.entries {
		shards = append(shards, b.Call.Shard)
	}
	return shards
}
