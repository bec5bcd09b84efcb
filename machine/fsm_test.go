package machine_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

// diary writes down each command before it looks at what that asks for.
type diary struct{ text string }

func (d *diary) Apply(e machine.Entry, command string) (string, error) {
	d.text += fmt.Sprintf("%s:%s@%d,%s,v%d ", e.Key, command, e.Revision, e.Time.Format("15h"), e.Version)
	switch command {
	case "panic":
		panic("boom")
	case "fail":
		return "", errors.New("no")
	case "flood":
		return strings.Repeat("x", base.MaxValueBytes+1), nil
	}
	return "", nil
}

func (d *diary) Query(_ string, panics bool) (string, error) {
	if panics {
		d.text = "ruined"
		panic("boom")
	}
	return d.text, nil
}

// Snapshot pads the image, so that the next few commands stay in the journal.
func (d *diary) Snapshot(w io.Writer) error {
	_, err := fmt.Fprintf(w, "%1000s", d.text)
	return err
}

func (d *diary) Restore(r io.Reader) error {
	text, err := io.ReadAll(r)
	d.text = strings.TrimLeft(string(text), " ")
	return err
}

func TestFSMKeepsWhatStandsAndNothingHalfDone(t *testing.T) {
	f := machine.NewFSM("diary", func() *diary { return &diary{} }, machine.Version(2))
	space := machinetest.New(t, f.Machine)
	for _, step := range []struct{ key, command, err string }{
		{"b", "one", ""}, {"a", "two", ""}, {"a", "panic", "boom"}, {"c", "fail", "no"}, {"a", "flood", "over the limit"}, {"", "three", ""},
	} {
		if _, err := f.Apply.Call(t.Context(), space, step.key, step.command); (err == nil) != (step.err == "") || !strings.Contains(fmt.Sprint(err), step.err) {
			t.Fatalf("%s gave %v, want %q", step.command, err, step.err)
		}
		space.Advance(time.Hour)
	}
	if _, err := f.Query.Call(t.Context(), space, "z", true); !errors.Is(err, machine.ErrPanicked) {
		t.Fatalf("a query that panics gave %v", err)
	}
	const want = "b:one@1,00h,v2 a:two@2,01h,v2 c:fail@3,03h,v2 :three@4,05h,v2 "
	if text, err := f.Query.Call(t.Context(), space, "z", false); text != want || err != nil {
		t.Fatalf("got %q, %v\nwant %q", text, err, want)
	}
}

func TestMisusedFSMIsRefusedByName(t *testing.T) {
	shared, sound := &diary{}, machine.NewFSM("sound", func() *diary { return &diary{} }).Machine
	for want, misuse := range map[string]func(){
		"the same one twice":       func() { machine.NewFSM("m", func() *diary { return shared }) },
		"returned nil":             func() { machine.NewFSM("m", func() *diary { return nil }) },
		"makes its state is nil":   func() { machine.NewFSM("m", (func() *diary)(nil)) },
		`value "v": the machine`:   func() { machine.NewValue[int](sound, "v") },
		"has only Apply and Query": func() { machine.NewTimer(sound, "t", func(*machine.Tx) error { return nil }) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got panic %q, want %q", got, want)
				}
			}()
			misuse()
		}()
	}
}
