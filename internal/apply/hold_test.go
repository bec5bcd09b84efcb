package apply

import (
	"testing"

	"github.com/shardd/shardd/internal/pb"
)

func TestAHoldShowsAsReleasedOnlyIfItLasted(t *testing.T) {
	for name, between := range map[string]func(r *rig){
		"nothing":   func(*rig) {},
		"a lapse":   func(r *rig) { r.meta.release(&pb.Release{Cut: 1, Lapsed: true}) },
		"a command": func(r *rig) { r.do("a") },
	} {
		r := newRig(t, false)
		if !r.meta.hold(1) || r.meta.hold(2) {
			t.Fatal("the first hold must take effect, and another not")
		}
		r.meta.release(&pb.Release{Cut: 2})
		r.restart()
		if !r.meta.Held() {
			t.Fatal("the hold did not last through another cut's release and a restart")
		}
		between(r)
		r.meta.release(&pb.Release{Cut: 1})
		if r.meta.Held() || r.meta.Hold.Released != (name == "nothing") {
			t.Errorf("after %s and a release, the hold is %+v", name, r.meta.Hold)
		}
	}
}
