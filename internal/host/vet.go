package host

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Vet checks a client's parcel, so that nothing enters a log that could not be applied. It reads
// nothing that changes, so any goroutine may call it, and the loop never looks at single calls.
// It notes what version the parcel needs, which only the shard can judge.
func (h *Host) Vet(parcel *sharddpb.Parcel) (wire.Vetted, *refusal.Error) {
	return h.vetFrom(parcel, aClient)
}

// sender is who has sent a parcel.
type sender uint8

const (
	aClient sender = iota
	aNode
)

func (h *Host) vetFrom(parcel *sharddpb.Parcel, from sender) (wire.Vetted, *refusal.Error) {
	vetted := wire.Vetted{Parcel: parcel}
	why := h.vet(&vetted, from)
	return vetted, why
}

func (h *Host) vet(parcel *wire.Vetted, from sender) *refusal.Error {
	machine := h.env.Machines[parcel.GetMachine()]
	commands, queries, scan := parcel.GetCommands(), parcel.GetQueries(), parcel.GetScan()
	_, knownRead := sharddpb.Read_name[int32(parcel.GetRead())]
	v := vetting{h.env.Name, machine, parcel, from}
	switch {
	case base.GroupID(parcel.GetShard()) == base.ControllerGroup:
		return refusal.New(refusal.Invalid, "shard %d is the controller's, and takes no calls", base.ControllerGroup)
	case machine == nil:
		return refusal.New(refusal.Unavailable, "the build on node %s lacks machine %.128q", h.env.Name, parcel.GetMachine())
	case !knownRead:
		return refusal.New(refusal.Invalid, "node %s does not know read mode %d", h.env.Name, parcel.GetRead())
	case parcel.GetRead() == sharddpb.Read_READ_LEASE && !h.env.Raft.Leases:
		return refusal.New(refusal.Invalid, "lease reads need a cluster that was founded with \"shardctl init --leases\", and this one was not; use a linearizable read")
	case !exactlyOne(len(commands) > 0, len(queries) > 0, scan != nil, parcel.GetWatch() != nil):
		return refusal.New(refusal.Invalid, "a parcel must hold exactly one of commands, queries, a scan and a watch")
	case len(commands) > 0:
		return v.section(commands, false)
	case len(queries) > 0:
		return v.section(queries, true)
	case scan != nil:
		return v.scan(scan)
	default:
		return vetWatch(parcel.GetWatch())
	}
}

func exactlyOne(set ...bool) bool {
	first := slices.Index(set, true)
	return first >= 0 && !slices.Contains(set[first+1:], true)
}

func vetChanges(ask *sharddpb.ChangesAsk) *refusal.Error {
	// Each span has two bounds and a field's name, and a bound may be the successor of a position.
	const maxBytes = (wire.MaxAskedSpans + 1) * 4 * base.MaxKeyBytes
	if _, err := wire.ProgressOf(ask.GetSpans()); err != nil || len(ask.GetSpans()) > wire.MaxAskedSpans {
		return refusal.New(refusal.Invalid, "an ask for changes must have 1 to %d spans, each starting where the last ends", wire.MaxAskedSpans)
	}
	if size := ask.SizeVT(); size > maxBytes {
		return overLimit("ask for changes", size, maxBytes)
	}
	return nil
}

func vetWatch(watch *sharddpb.Watch) *refusal.Error {
	switch {
	case len(watch.GetKey()) > base.MaxKeyBytes:
		return overLimit("key", len(watch.GetKey()), base.MaxKeyBytes)
	case len(watch.GetOperation()) > base.MaxNameBytes:
		return overLimit("operation's name", len(watch.GetOperation()), base.MaxNameBytes)
	case len(watch.GetArgument()) > wire.MaxWatchedArgumentBytes:
		return overLimit("watch's argument", len(watch.GetArgument()), wire.MaxWatchedArgumentBytes)
	case len(watch.GetIdempotencyKey()) > base.MaxIdempotencyKeyBytes:
		return overLimit("idempotency key", len(watch.GetIdempotencyKey()), base.MaxIdempotencyKeyBytes)
	case len(watch.GetHolder()) > len(base.TransactionID{}):
		return overLimit("transaction's ID", len(watch.GetHolder()), len(base.TransactionID{}))
	case watch.GetWaitUs() > uint64(wire.MaxWait.Microseconds()):
		return refusal.New(refusal.Invalid, "the watch is to last longer than the limit of %s", wire.MaxWait)
	case watch.GetChanges() != nil:
		return vetChanges(watch.GetChanges())
	default:
		return nil
	}
}

// vetting is the check of one parcel.
type vetting struct {
	node    string
	machine *definition.Machine
	parcel  *wire.Vetted
	from    sender
}

func (v vetting) section(packed []byte, query bool) *refusal.Error {
	if len(packed) > base.MaxParcelBytes {
		return overLimit("parcel", len(packed), base.MaxParcelBytes)
	}
	var call wire.Call
	var vetted []byte
	section, calls := wire.ReadSection(packed), 0
	for ; section.Next(&call); calls++ {
		if calls == 0 || string(call.Operation) != string(vetted) {
			if why := v.operation(call.Operation, query); why != nil {
				return why
			}
			vetted = call.Operation
		}
		switch {
		case calls == base.MaxParcelCalls:
			return refusal.New(refusal.Invalid, "the parcel has more calls than the limit of %d", base.MaxParcelCalls)
		case len(call.Key) > base.MaxKeyBytes:
			return overLimit("key", len(call.Key), base.MaxKeyBytes)
		case len(call.Argument) > base.MaxValueBytes && (!wire.BuiltIn(call.Operation) || len(call.Argument) > base.MaxEnvelopeBytes):
			return overLimit("argument", len(call.Argument), base.MaxValueBytes)
		case len(call.IdempotencyKey) > base.MaxIdempotencyKeyBytes:
			return overLimit("idempotency key", len(call.IdempotencyKey), base.MaxIdempotencyKeyBytes)
		case len(call.IdempotencyKey) > 0 && !utf8.Valid(call.IdempotencyKey):
			return refusal.New(refusal.Invalid, "the idempotency key is not UTF-8")
		case !query && call.Seq < section.LowWater:
			return refusal.New(refusal.Invalid, "command %d is below its own section's low-water mark, %d", call.Seq, section.LowWater)
		}
	}
	releases := !query && section.LowWater > 0
	if section.Err() != nil || calls == 0 && !releases {
		return refusal.New(refusal.Invalid, "the parcel's calls do not decode")
	}
	return nil
}

func (v vetting) noteNew(operation string) {
	if newest := v.parcel.NewestOperation; newest == "" || v.machine.Needs(operation) > v.machine.Needs(newest) {
		v.parcel.NewestOperation = operation
	}
}

func (v vetting) scan(scan *sharddpb.Scan) *refusal.Error {
	// A bound may be the successor of a position, which is one byte longer.
	const maxBound = base.HashBytes + base.MaxKeyBytes + 1
	switch longest := max(len(scan.GetFrom()), len(scan.GetKeyStart()), len(scan.GetKeyEnd())); {
	case longest > maxBound:
		return overLimit("key", longest, base.MaxKeyBytes)
	case len(scan.GetArgument()) > base.MaxValueBytes:
		return overLimit("argument", len(scan.GetArgument()), base.MaxValueBytes)
	case scan.GetOperation() == "":
		return nil
	case scan.GetOperation() == wire.OpMessages && v.from == aNode:
		v.parcel.BuiltIn = wire.OpMessages
		return nil
	default:
		return v.operation([]byte(scan.GetOperation()), true)
	}
}

// operation leaves a name that a later version might have to the shard. Were it refused here, a node
// with an old build would fail calls that the shard's other replicas can serve.
func (v vetting) operation(name []byte, query bool) *refusal.Error {
	inspects := query && string(name) == wire.OpInspect && v.from == aNode
	if inspects || !query && (wire.ForClients(name) || wire.ForNodes(name) && v.from == aNode) {
		if v.machine.FSM() {
			return refusal.New(refusal.Invalid, "machine %q is an FSM, which has no keys to lock, and takes no part in transactions", v.machine.Name())
		}
		v.parcel.BuiltIn = string(name)
		return nil
	}
	op := v.machine.Operation(name)
	if op != nil && op.Query == query || op == nil && len(name) > 0 && !wire.BuiltIn(name) && len(name) <= base.MaxNameBytes && utf8.Valid(name) {
		if op == nil || op.Since > base.FirstVersion {
			v.noteNew(string(name))
		}
		return nil
	}
	kind := "command"
	if query {
		kind = "query"
	}
	why := refusal.New(refusal.UnknownOperation, "%s", v.machine.Lacks(v.node, kind, string(name)))
	why.Operation = strings.ToValidUTF8(string(name[:min(len(name), base.MaxNameBytes)]), "?")
	return why
}

func overLimit(what string, size, limit int) *refusal.Error {
	return refusal.New(refusal.Invalid, "the %s is %d bytes, over the limit of %d", what, size, limit)
}
