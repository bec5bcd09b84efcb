package arch

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
)

var update = flag.Bool("update", false, "rewrite api/go.txt")

// offered is the packages whose exported names every later release keeps.
var offered = []string{".", "./client/...", "./machine/...", "./node/...", "./proto/..."}

func isOffered(name string) bool {
	return slices.ContainsFunc(offered, func(pattern string) bool {
		tree, below := strings.CutSuffix(pattern, "/...")
		return name == pattern || below && within(name, tree)
	})
}

func TestAPIIsRecorded(t *testing.T) {
	const header = "# The Go API that releases keep. `make api` writes this file, and README.md says what may change.\n"
	packages := list(t, append([]string{"-export", "-deps"}, offered...)...)
	found := header
	for _, name := range offeredAmong(packages) {
		s := surfaceOf(t, packages, name)
		found += "\n" + s.text()
		for _, leak := range s.leaks {
			t.Errorf("%s offers a type of %s, which programs outside the project cannot use", name, leak)
		}
	}
	path := filepath.Join(root, "api", "go.txt")
	if *update && !t.Failed() {
		if err := os.WriteFile(path, []byte(found), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	recorded, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if changes := diff.Diff("api/go.txt", recorded, "the code", []byte(found)); changes != nil {
		t.Errorf("the Go API has changed. A line that goes may break users' programs. If the change is meant, run `make api`.\n%s", changes)
	}
}

func TestAPIIsDocumented(t *testing.T) {
	packages := list(t, offered...)
	for _, name := range offeredAmong(packages) {
		for _, lack := range lacksOf(t, packages[name]) {
			t.Errorf("%s: %s", name, lack)
		}
	}
}

func TestPlantedAPIFaultsAreCaught(t *testing.T) {
	const name = "./tests/arch/testdata/careless"
	packages := list(t, "-export", "-deps", name)
	s := surfaceOf(t, packages, name)
	if want := []string{"./internal/base"}; !slices.Equal(s.leaks, want) {
		t.Errorf("got leaks %q, want %q", s.leaks, want)
	}
	lines := []string{
		"type Closer interface, sealed",
		"method Closer.Close() error",
		"const Limit untyped int = 3",
		"func Open() *Thing",
		"type Thing struct",
		"field Thing.Group base.GroupID",
		"field Thing.Tags []string `json:\"tags\"`",
		"method (*Thing) Promoted()",
		"method (Thing) Size() int",
	}
	if !slices.Equal(s.lines, lines) {
		t.Errorf("got lines %q, want %q", s.lines, lines)
	}
	lacks := []string{
		"Close has no doc comment", "Limit has no doc comment", "Open has no doc comment", "Size has no doc comment",
		"Tags has no doc comment", "Thing has no doc comment", "no example has an Output comment", "the package has no doc comment",
	}
	if got := lacksOf(t, packages[name]); !slices.Equal(got, lacks) {
		t.Errorf("got %q, want %q", got, lacks)
	}
}

func offeredAmong(packages map[string]listed) (names []string) {
	for name := range packages {
		if isOffered(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
