package apply

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/probe"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// Probe finds out what each waiting call would do if it ran on the applied state. It changes nothing that is
// replicated. Handlers see the later of now and the shard's time. An error is a storage fault.
func (s *Shard) Probe(db *statedb.DB, probes []probe.Probe, now base.Time) error {
	if len(probes) == 0 {
		return nil
	}
	t := &tx{shard: s, db: db, clock: now, reads: &s.reads}
	t.fault = s.loadTimers(db)
	for i := 0; i < len(probes) && t.fault == nil; i++ {
		t.probe(&probes[i])
	}
	if t.fault != nil {
		return fmt.Errorf("shard %d: %w", s.meta.Group, t.fault)
	}
	return nil
}

func (t *tx) probe(p *probe.Probe) {
	op := t.shard.machine.Operation([]byte(p.Operation))
	if !t.begin([]byte(p.Key)) || !t.mayProbe(op, p.Command) {
		// Only the call itself can tell, so it is woken.
		p.Verdict = probe.Passes
		if p.Command {
			p.Verdict = probe.Takes
		}
		return
	}
	read := &recorder{tx: t}
	recorded := *op
	recorded.Run = func(_ definition.Store, argument []byte) wire.Result { return op.Run(read, argument) }
	result, wrote := t.rehearse(&recorded, []byte(p.Argument))
	switch {
	case result.Status == wire.Waiting:
		p.Verdict, p.Wait, p.Read = probe.Waits, t.waitFor(result.Until()), read.finish(result.Until())
		t.watchDerived(read.derived)
	case result.Status == wire.OK && wrote:
		p.Verdict = probe.Takes
	default:
		p.Verdict = probe.Passes
	}
}

// mayProbe reports whether op, which may be nil, would meet the key that t has begun as it stands.
func (t *tx) mayProbe(op *definition.Operation, command bool) bool {
	s := t.shard
	if op == nil || op.Query == command || op.Since > s.meta.Version || s.meta.Space.FSM || s.watches.keys[string(t.key)] == nil {
		return false
	}
	// The key's due timers fire before any call.
	return !slices.ContainsFunc(s.timers.of(t.key), func(own timer) bool { return own.due <= t.Now() })
}

// rehearse runs op on the key that t has begun, and throws its writes away. The caller checks t.fault.
func (t *tx) rehearse(op *definition.Operation, argument []byte) (result wire.Result, wrote bool) {
	if t.barred(op.Name, true) != "" {
		return wire.Result{Status: wire.Invalid}, false
	}
	t.prepare(op)
	result = t.call(op, argument)
	if t.invalid != "" {
		result = wire.Result{Status: wire.Invalid}
	}
	wrote = t.wrote() || len(t.mail.sent) > 0
	t.resetWrites()
	return result, wrote
}
