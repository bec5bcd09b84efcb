package schema_test

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/schema"
	"github.com/shardd/shardd/machine"
)

type field func(*machine.Machine)

func named[V any](name string) field {
	return func(m *machine.Machine) { machine.NewValue[V](m, name) }
}

func buildAt(version int, fields ...field) *pb.Schema {
	m := machine.New("m", machine.Version(version))
	for _, register := range fields {
		register(m)
	}
	return (*definition.Machine)(m).Schema()
}

func value[V any]() *pb.Schema { return buildAt(1, named[V]("v")) }

func table[K machine.TableKey, V any]() *pb.Schema {
	return buildAt(1, func(m *machine.Machine) { machine.NewTable[K, V](m, "v") })
}

func recordOf(builds ...*pb.Schema) (r schema.Record) {
	for _, b := range builds {
		r = r.With(b)
	}
	return r
}

type (
	account struct{ Balance int32 }
	renamed struct{ Amount int32 }
	noted   struct {
		Balance int32
		Note    string
	}
	tree struct {
		Balance  int32
		Children []*tree
	}
)

func TestHarmlessChangesPassBothWays(t *testing.T) {
	for name, builds := range map[string][2]*pb.Schema{
		"a wider integer":   {value[account](), value[struct{ Balance int64 }]()},
		"a wider value":     {value[int32](), value[time.Duration]()},
		"a wider float":     {value[float32](), value[float64]()},
		"a pointer":         {value[account](), value[*struct{ Balance *int32 }]()},
		"a new member":      {value[account](), value[noted]()},
		"a first member":    {value[struct{}](), value[account]()},
		"a recursive one":   {value[account](), value[tree]()},
		"a new value":       {value[int](), buildAt(1, named[int]("w"), named[int]("v"))},
		"embedding":         {value[account](), value[struct{ account }]()},
		"bytes for a text":  {value[string](), value[[]byte]()},
		"a typed text":      {value[[]string](), value[[]netip.Addr]()},
		"a wider table key": {table[int8, account](), table[uint64, noted]()},
		"another message":   {value[*durationpb.Duration](), value[*timestamppb.Timestamp]()},
		"a wider message":   {value[*wrapperspb.Int32Value](), value[*durationpb.Duration]()},
		"a tag that keeps the name, in any case": {value[account](), value[struct {
			Amount int32 `json:"balance,omitempty"`
		}]()},
	} {
		both := recordOf(builds[0], builds[1])
		for i, build := range builds {
			for _, r := range []schema.Record{recordOf(builds[1-i]), both} {
				if err := r.Check(build); err != nil {
					t.Errorf("%s: build %d is refused: %v", name, i, err)
				}
			}
			if !both.Covers(build) {
				t.Errorf("%s: build %d is not covered once it is recorded", name, i)
			}
		}
	}
}

func TestABuildThatWouldMisreadIsRefusedByName(t *testing.T) {
	for _, c := range []struct {
		stored, build *pb.Schema
		says          string
	}{
		{value[account](), value[renamed](), "lacks the stored v.Balance and adds v.Amount"},
		{value[int](), buildAt(1, named[int]("V")), "lacks the stored v and adds V"},
		{table[string, account](), table[string, renamed](), "lacks the stored v[].Balance and adds v[].Amount"},
		{value[map[int][]*account](), value[map[int][]*renamed](), "lacks the stored v[][].Balance"},
		{value[struct{ account }](), value[struct{ Account account }](), "lacks the stored v.Balance and adds v.Account"},
		{value[account](), value[struct{ Balance string }](), "has v.Balance as a string, which is stored as an integer"},
		{value[account](), value[struct{ Balance float64 }](), "has v.Balance as a float"},
		{value[account](), value[struct{ Balance json.RawMessage }](), "has v.Balance as a type that writes its own JSON"},
		{value[account](), value[struct {
			Balance int32 `json:",string"`
		}](), "has v.Balance as a value inside a string"},
		{value[time.Time](), value[int64](), "has v as an integer, which is stored as a time"},
		{value[int](), value[string](), "has v as raw bytes or text"},
		{value[struct{ B []byte }](), value[struct{ B string }](), "which is stored as bytes in base64"},
		{value[int](), table[int, int](), "has v as a table"},
		{table[int, int](), table[string, int](), "has the key of v as a string, which is stored as an integer"},
		{value[*wrapperspb.Int64Value](), value[*wrapperspb.DoubleValue](), "has v.value(1) as a double"},
		{value[account](), value[*wrapperspb.Int32Value](), "has v as a protobuf message"},
		{value[account](), value[struct{ Balance, BALANCE int32 }](), "v.BALANCE and v.Balance differ only in letter case"},
		{value[struct{ Balance, BALANCE int32 }](), value[account](), "v.BALANCE and v.Balance differ only in letter case"},
	} {
		if err := recordOf(c.stored).Check(c.build); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want it to say %q", err, c.says)
		}
		for _, build := range []*pb.Schema{c.stored, c.build} {
			if r := recordOf(build); r.Check(build) != nil || !r.Covers(build) {
				t.Errorf("%s: a build does not fit its own record: %v", c.says, r.Check(build))
			}
		}
	}
}

func TestAnOlderLeaderDoesNotHideARename(t *testing.T) {
	r := recordOf(value[noted](), value[account]())
	if r.Check(value[struct{ Balance, Memo int32 }]()) == nil {
		t.Error("the record has forgotten a member")
	}
	if recordOf(value[account]()).Covers(value[noted]()) {
		t.Error("a new member passes for recorded")
	}
}

func TestEachVersionHasItsOwnRecord(t *testing.T) {
	first, second := value[account](), buildAt(2, named[renamed]("v"))
	if err := recordOf(first).Check(second); err != nil {
		t.Errorf("a new version is refused: %v", err)
	}
	both := recordOf(first, second)
	if err := both.Check(first); err != nil {
		t.Errorf("the first version is refused before the upgrade: %v", err)
	}
	if both.Check(buildAt(2, named[account]("v"))) == nil || both.Check(value[renamed]()) == nil {
		t.Error("a rename within a version passes")
	}
	if both.Since(2) != recordOf(second) {
		t.Error("an upgrade keeps the wrong versions")
	}
}

func TestAMergedRecordRefusesWhatEitherHalfWould(t *testing.T) {
	text, number := value[noted](), value[struct{ Balance, Note int32 }]()
	merged := recordOf(text).Union(recordOf(number))
	if merged.Check(text) == nil || merged.Check(number) == nil || merged.Check(value[account]()) != nil {
		t.Error("it must refuse both kinds of Note, and take a build with none")
	}
}

func TestTangledTypesHaveSmallSchemas(t *testing.T) {
	for _, build := range []*pb.Schema{value[tree](), value[*structpb.Struct](), value[*descriptorpb.FileDescriptorSet]()} {
		if r := recordOf(build); len(r) > 40<<10 || r.Check(build) != nil || !r.Covers(build) {
			t.Errorf("the record has %d bytes, and says %v of its own build", len(r), r.Check(build))
		}
	}
}

func TestARecordThatCannotBeReadRefusesEveryBuild(t *testing.T) {
	build := value[int]()
	for _, r := range []schema.Record{"\xff", recordOf(build) + "\x10\x01"} {
		if r.Check(build) == nil || r.With(build).Check(build) == nil || recordOf(build).Union(r).Check(build) == nil {
			t.Errorf("%q lets a build through", r)
		}
	}
}
