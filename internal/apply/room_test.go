package apply

import (
	"testing"
	"time"

	"github.com/shardd/shardd/internal/wire"
)

// short applies a delta of these commands that was made on nearly full disks.
func (r *rig) short(timers bool, commands ...command) ([]wire.Result, Evaluated) {
	work := sections(r.section("do", 0, commands...))
	work.Shortage = Shortage{Why: "full", Timers: timers}
	entry, done := r.evaluate(work)
	r.apply(entry)
	return r.results(done.Answers[0].Results), done
}

func TestNearlyFullDisksTakeOnlyWhatDeletesOrShrinks(t *testing.T) {
	set := func(name string, bytes int) action { return action{Do: "set", Name: name, Bytes: bytes} }
	remove := func(name string) action { return action{Do: "delete", Name: name} }
	cases := map[string]struct {
		actions []action
		taken   bool
	}{
		"delete":                 {[]action{remove("a")}, true},
		"delete what is absent":  {[]action{remove("z")}, true},
		"clear":                  {[]action{{Do: "clear"}}, true},
		"delete, and count":      {[]action{remove("a"), set("n", 2)}, true},
		"move a row":             {[]action{remove("a"), set("c", 103)}, true},
		"shrink":                 {[]action{set("a", 99)}, true},
		"clear, and write less":  {[]action{{Do: "clear"}, set("c", 150)}, true},
		"only read":              {[]action{{Do: "get", Name: "a"}}, true},
		"move a timer":           {[]action{tickIn(time.Minute)}, true},
		"only return much":       {[]action{{Do: "return", Bytes: 1000}}, false},
		"add":                    {[]action{set("c", 0)}, false},
		"rewrite":                {[]action{set("a", 100)}, false},
		"delete, and add more":   {[]action{remove("a"), set("c", 200)}, false},
		"delete nothing and add": {[]action{remove("z"), set("c", 1)}, false},
		"clear, and write more":  {[]action{{Do: "clear"}, set("c", 300)}, false},
		"add a timer":            {[]action{{Do: "timer", Name: "other", After: time.Hour}}, false},
	}
	for name, c := range cases {
		for _, stored := range []bool{false, true} {
			r := newRig(t, false)
			r.do("k", set("a", 100), set("b", 100), set("n", 1), tickIn(time.Hour))
			if stored {
				r.restart()
			}
			r.once = "id"
			before, call := r.describe(), r.command("k", c.actions...)
			results, _ := r.short(false, call)
			if results[0].LackedRoom() == c.taken {
				t.Errorf("%s, stored=%v: got %+v", name, stored, results[0])
			}
			if c.taken {
				continue
			}
			if after := r.describe(); after != before {
				t.Errorf("%s: a refused call changed\n%s to\n%s", name, before, after)
			}
			// Neither a reply record nor an idempotency record remembers the refusal.
			r.want(r.send(0, call)[0], wire.OK, "")
		}
	}
}

func TestTimerThatTakesRoomWaitsOnlyOnceTheReserveIsLow(t *testing.T) {
	r := newRig(t, false)
	r.do("k", action{Do: "set", Name: "again"}, tickIn(time.Second))
	for _, low := range []bool{false, true} {
		r.now = r.now.Add(time.Minute)
		if _, done := r.short(low); (done.PutOff != nil) != low {
			t.Errorf("with a low reserve (%v), %+v was put off", low, done.PutOff)
		}
		r.wantTicks("k", 1)
	}
	r.pass(minPutOff)
	r.wantTicks("k", 2)
}
