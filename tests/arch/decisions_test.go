package arch

import (
	"os"
	"strings"
	"testing"
)

func TestDecisionsDoNoIO(t *testing.T) {
	decisions := []string{
		"./internal/raft", "./group", "./group/divergence", "./group/load", "./group/watch",
		"./internal/bar", "./internal/host", "./internal/lineage", "./internal/route", "./internal/recovery",
		"./internal/apply/agenda", "./internal/courier", "./internal/cut", "./internal/txn", "./internal/feed", "./group/follow",
		"./shardctl", "./shardctl/layout", "./shardctl/observe", "./shardctl/planner", "./shardctl/status", "./shardctl/words",
	}
	packages := list(t, append([]string{"-export", "-deps"}, decisions...)...)
	for _, name := range decisions {
		for _, v := range findViolations(t, packages, name) {
			t.Errorf("%s: %s", v.at, v.what)
		}
	}
}

// Each line of planted.go that ends in "// want: text" must be reported with that text, and no other
// line may be.
func TestPlantedViolationsAreCaught(t *testing.T) {
	const name = "./tests/arch/testdata/planted"
	found := map[int]string{}
	for _, v := range findViolations(t, list(t, "-export", "-deps", name), name) {
		found[v.at.Line] += v.what + ";"
	}
	source, err := os.ReadFile("testdata/planted/planted.go")
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(string(source), "\n") {
		_, want, planted := strings.Cut(line, "// want: ")
		if got := found[i+1]; planted != (got != "") || !strings.Contains(got, want) {
			t.Errorf("planted.go:%d: reported %q, want %q", i+1, got, want)
		}
	}
}
