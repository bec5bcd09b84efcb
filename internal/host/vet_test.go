package host

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

type parcel = sharddpb.Parcel

// lowWater is the low-water mark of every section here.
const lowWater = 5

func sectionOf(operations ...string) []byte {
	section := wire.BeginSection(nil, base.ClientID{1}, lowWater)
	for i, operation := range operations {
		section = wire.AppendCall(section, lowWater+base.Seq(i), trueOrigin, operation, "k", nil)
	}
	return section
}

// commandOf returns a parcel with one command, whose parts have the given sizes.
func commandOf(key, argument, idempotencyKey int) *parcel {
	return &parcel{Commands: wire.AppendIdempotentCall(sectionOf(), lowWater, trueOrigin, "set",
		strings.Repeat("k", key), make([]byte, argument), strings.Repeat("i", idempotencyKey))}
}

func commandsOf(count int) *parcel {
	return &parcel{Commands: sectionOf(strings.Fields(strings.Repeat("set ", count))...)}
}

// vetParcel addresses a parcel to a shard of the rig's machine, unless it says otherwise.
func (r *rig) vetParcel(p *parcel) (wire.Vetted, *refusal.Error) {
	if p.Shard == 0 {
		p.Shard = 2
	}
	if p.Machine == "" {
		p.Machine = "m"
	}
	return r.Vet(p)
}

func TestVetRefusesWhatCouldNotBeApplied(t *testing.T) {
	const invalid, unknown = refusal.Invalid, refusal.UnknownOperation
	set, get := sectionOf("set"), sectionOf("get")
	longBound := make([]byte, base.HashBytes+base.MaxKeyBytes+2)
	r := newRig(t, disk.Contents{})
	for name, c := range map[string]struct {
		parcel *parcel
		code   refusal.Code
		says   string
	}{
		"controller's shard": {&parcel{Shard: uint64(base.ControllerGroup), Commands: set}, invalid, "takes no calls"},
		"missing machine":    {&parcel{Machine: "other", Commands: set}, refusal.Unavailable, `lacks machine "other"`},
		"unknown read mode":  {&parcel{Queries: get, Read: 99}, invalid, "read mode 99"},
		"lease read":         {&parcel{Queries: get, Read: sharddpb.Read_READ_LEASE}, invalid, "init --leases"},
		"no content":         {&parcel{}, invalid, "exactly one"},
		"two contents":       {&parcel{Commands: set, Watch: &sharddpb.Watch{}}, invalid, "exactly one"},

		"large parcel":         {&parcel{Commands: make([]byte, base.MaxParcelBytes+1)}, invalid, "the parcel is"},
		"too many calls":       {commandsOf(base.MaxParcelCalls + 1), invalid, "more calls"},
		"long key":             {commandOf(base.MaxKeyBytes+1, 0, 1), invalid, "the key is"},
		"large argument":       {commandOf(1, base.MaxValueBytes+1, 1), invalid, "the argument is"},
		"long idempotency key": {commandOf(1, 0, base.MaxIdempotencyKeyBytes+1), invalid, "the idempotency key is"},
		"below low water": {
			&parcel{Commands: wire.AppendCall(sectionOf(), lowWater-1, trueOrigin, "set", "k", nil)}, invalid, "low-water",
		},
		"no calls":       {&parcel{Commands: wire.BeginSection(nil, base.ClientID{1}, 0)}, invalid, "do not decode"},
		"call cut short": {&parcel{Commands: sectionOf("set", "set")[:len(set)+2]}, invalid, "do not decode"},

		"query as a command": {&parcel{Commands: sectionOf("set", "get")}, unknown, `no command "get"`},
		"command as a query": {&parcel{Queries: set}, unknown, `no query "set"`},
		"empty name":         {&parcel{Commands: sectionOf("")}, unknown, `no command ""`},
		"long name":          {&parcel{Commands: sectionOf(strings.Repeat("x", base.MaxNameBytes+1))}, unknown, "no command"},
		"name is not text":   {&parcel{Commands: sectionOf("\xff")}, unknown, `no command "\xff"`},

		"idempotency key is not text": {
			&parcel{Commands: wire.AppendIdempotentCall(wire.BeginSection(nil, base.ClientID{1}, 1), 1, 1, "set", "k", nil, "\xff")}, invalid, "not UTF-8",
		},

		"scan's position":   {&parcel{Scan: &sharddpb.Scan{From: longBound}}, invalid, "the key is"},
		"scan's start":      {&parcel{Scan: &sharddpb.Scan{KeyStart: longBound}}, invalid, "the key is"},
		"scan's end":        {&parcel{Scan: &sharddpb.Scan{KeyEnd: longBound}}, invalid, "the key is"},
		"scan's argument":   {&parcel{Scan: &sharddpb.Scan{Argument: make([]byte, base.MaxValueBytes+1)}}, invalid, "the argument is"},
		"scan's command":    {&parcel{Scan: &sharddpb.Scan{Operation: "set"}}, unknown, `no query "set"`},
		"watch's key":       {&parcel{Watch: &sharddpb.Watch{Key: make([]byte, base.MaxKeyBytes+1)}}, invalid, "the key is"},
		"watch's argument":  {&parcel{Watch: &sharddpb.Watch{Argument: make([]byte, wire.MaxWatchedArgumentBytes+1)}}, invalid, "argument is"},
		"watch's operation": {&parcel{Watch: &sharddpb.Watch{Operation: strings.Repeat("o", base.MaxNameBytes+1)}}, invalid, "name is"},
		"watch's wait":      {&parcel{Watch: &sharddpb.Watch{WaitUs: uint64(wire.MaxWait.Microseconds()) + 1}}, invalid, "to last longer"},
	} {
		_, why := r.vetParcel(c.parcel)
		if why == nil || why.GetCode() != c.code || !strings.Contains(why.GetMessage(), c.says) {
			t.Errorf("%s: got %v, want %v with %q", name, why, c.code, c.says)
		}
	}
}

func TestVetPassesWhatIsAtALimit(t *testing.T) {
	r := newRig(t, disk.Contents{})
	for name, p := range map[string]*parcel{
		"calls":   commandsOf(base.MaxParcelCalls),
		"command": commandOf(base.MaxKeyBytes, base.MaxValueBytes, base.MaxIdempotencyKeyBytes),
		"query":   {Queries: wire.AppendCall(sectionOf(), 0, 0, "get", "k", nil)},
		"scan":    {Scan: &sharddpb.Scan{From: make([]byte, base.HashBytes+base.MaxKeyBytes+1)}},
		"watch":   {Watch: &sharddpb.Watch{Key: make([]byte, base.MaxKeyBytes), WaitUs: uint64(wire.MaxWait.Microseconds())}},
	} {
		if _, why := r.vetParcel(p); why != nil {
			t.Errorf("%s: %v", name, why)
		}
	}
}

func TestVetNotesTheOperationThatNeedsTheNewestVersion(t *testing.T) {
	r := newRig(t, disk.Contents{})
	for operations, want := range map[string]string{"set": "", "set set2": "set2", "set2 set3 set2": "set3", "set3 later": "later"} {
		vetted, why := r.vetParcel(&parcel{Commands: sectionOf(strings.Fields(operations)...)})
		if why != nil || vetted.NewestOperation != want {
			t.Errorf("%s: got %q and %v, want %q", operations, vetted.NewestOperation, why, want)
		}
	}
}
