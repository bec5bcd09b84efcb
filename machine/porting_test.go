package machine_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

var (
	Settings = machine.NewFSM("settings", func() *store { return &store{values: map[string]string{}} })
	ErrUnset = machine.NewError(Settings.Machine, "no such setting")
)

type store struct{ values map[string]string }

type Change struct{ Name, Value string }

// Was Apply(*raft.Log) interface{}, which began by decoding the log's Data.
func (s *store) Apply(_ machine.Entry, c Change) (string, error) {
	old := s.values[c.Name]
	s.values[c.Name] = c.Value
	return old, nil
}

// Was a method of your own, behind a mutex.
func (s *store) Query(_, name string) (string, error) {
	value, found := s.values[name]
	if !found {
		return "", ErrUnset
	}
	return value, nil
}

// Was Snapshot, which copied the map, and the copy's Persist and Release.
func (s *store) Snapshot(w io.Writer) error { return json.NewEncoder(w).Encode(s.values) }

// Was Restore(io.ReadCloser), which also had to discard the old state.
func (s *store) Restore(r io.Reader) error { return json.NewDecoder(r).Decode(&s.values) }

var Meter = machine.NewFSM("meter", func() *meter { return &meter{} })

type meter struct{ total uint64 }

// Was Update(sm.Entry) (sm.Result, error). The command is still the same bytes.
func (m *meter) Apply(_ machine.Entry, cmd []byte) (uint64, error) {
	if len(cmd) != 8 {
		return 0, errors.New("a reading is 8 bytes")
	}
	m.total += binary.BigEndian.Uint64(cmd)
	return m.total, nil
}

// Was Lookup(interface{}) (interface{}, error).
func (m *meter) Query(string, struct{}) (uint64, error) { return m.total, nil }

// Were SaveSnapshot and RecoverFromSnapshot, with their files and stop channels.
func (m *meter) Snapshot(w io.Writer) error { return binary.Write(w, binary.BigEndian, m.total) }
func (m *meter) Restore(r io.Reader) error  { return binary.Read(r, binary.BigEndian, &m.total) }

func TestMachinePortedFromHashicorpRaft(t *testing.T) {
	ctx, space := t.Context(), machinetest.New(t, Settings.Machine)
	if _, err := Settings.Query.Call(ctx, space, "", "colour"); !errors.Is(err, ErrUnset) {
		t.Fatalf("an unset setting gave %v", err)
	}
	old, err := Settings.Apply.Call(ctx, space, "", Change{Name: "colour", Value: "green"})
	value, err2 := Settings.Query.Call(ctx, space, "", "colour")
	if old != "" || value != "green" || errors.Join(err, err2) != nil {
		t.Fatalf("got %q, %v and then %q, %v", old, err, value, err2)
	}
}

func TestMachinePortedFromDragonboat(t *testing.T) {
	ctx, space := t.Context(), machinetest.New(t, Meter.Machine)
	for _, once := range []string{"a", "b", "a"} {
		if _, err := Meter.Apply.Call(ctx, space, "", binary.BigEndian.AppendUint64(nil, 21), machine.IdempotencyKey(once)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Meter.Apply.Call(ctx, space, "", []byte("short")); err == nil {
		t.Error("a short reading was taken")
	}
	if total, err := Meter.Query.Call(ctx, space, "", struct{}{}); total != 42 || err != nil {
		t.Fatalf("the total is %d, %v", total, err)
	}
}

func TestPortingPageShowsThisCode(t *testing.T) {
	page, err := os.ReadFile("../docs/porting.md")
	source, err2 := os.ReadFile("porting_test.go")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(page, -1)
	if errors.Join(err, err2) != nil || len(blocks) != 2 {
		t.Fatalf("found %d blocks of Go: %v, %v", len(blocks), err, err2)
	}
	for _, block := range blocks {
		if !strings.Contains(string(source), string(block[1])) {
			t.Errorf("this is not the code that is tested:\n%s", block[1])
		}
	}
}
