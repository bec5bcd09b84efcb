package doc

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// preamble is what a page's fragments take for granted.
const preamble = `package page
import (
	"context"; "encoding/binary"; "encoding/json"; "errors"; "fmt"; "io"; "log/slog"; "testing"; "time"
	"` + module + `/client"
	"` + module + `/examples/bank"
	"` + module + `/examples/queue"
	"` + module + `/machine"
	"` + module + `/machine/kv"
	"` + module + `/machine/lock"
	"` + module + `/machine/machinetest"
	"` + module + `/node"
	sharddpb "` + module + `/proto"
)
var (
	ctx   context.Context
	t     *testing.T
	c     *client.Client
	carts *client.Space
	write func(context.Context, uint64) error
)
`

var (
	declaration = regexp.MustCompile(`^(var|type|func) `)
	// The SDK's page declares package cart and then calls it, as if from outside.
	ownPackage = regexp.MustCompile(`\bcart\.([A-Z])`)
)

// A block with a package clause must be right as it stands. A page's other blocks are checked
// together, and may leave a variable unused.
func TestGoCodeHasTheRightTypes(t *testing.T) {
	files := token.NewFileSet()
	imports := importer.ForCompiler(files, "gc", exportData(t))
	check := func(source string, whole bool) {
		file, err := parser.ParseFile(files, "", source, parser.SkipObjectResolution)
		if err != nil {
			t.Error(err)
			return
		}
		config := types.Config{Importer: imports, Error: func(err error) {
			if found, _ := errors.AsType[types.Error](err); whole || !found.Soft {
				t.Error(err)
			}
		}}
		_, _ = config.Check("page", files, []*ast.File{file}, nil) // Each error has been reported.
	}
	for _, p := range manual(t) {
		fragments := preamble
		for _, b := range p.blocks {
			code := fmt.Sprintf("//line %s\n\n%s", b.place, ownPackage.ReplaceAllString(b.text, "$1"))
			switch {
			case b.language != "go", p.name == tutorial:
			case strings.HasPrefix(b.text, "package "):
				check(code, true)
			case declaration.MatchString(b.text):
				fragments += code
			default:
				fragments += "func _() {\n" + code + "}\n"
			}
		}
		check(fragments, false)
	}
}

// exportData finds the compiled form of all that the offered packages rest on.
func exportData(t *testing.T) importer.Lookup {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", ".", "./machine/...", "./examples/bank", "./examples/queue")
	list.Dir, list.Stderr = root, t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		name, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[name] = file
	}
	return func(name string) (io.ReadCloser, error) { return os.Open(exports[name]) }
}
