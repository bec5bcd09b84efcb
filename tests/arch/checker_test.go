package arch

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// waiver lets a line walk a map. The rest of the comment says why the order cannot matter.
const waiver = "// unordered:"

type violation struct {
	at   token.Position
	what string
}

// checker finds what would keep a package from being replayed from a seed.
type checker struct {
	files  *token.FileSet
	info   *types.Info
	waived map[int]bool      // lines of the file in hand
	sorted map[ast.Node]bool // calls whose results go straight into a sort
	found  []violation
}

// findViolations checks the package of that name. packages holds export data for all that it imports.
func findViolations(t *testing.T, packages map[string]listed, name string) []violation {
	t.Helper()
	c := &checker{
		files:  token.NewFileSet(),
		info:   &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}},
		sorted: map[ast.Node]bool{},
	}
	p := packages[name]
	files := parse(t, c.files, p.Dir, p.GoFiles)
	if len(files) == 0 {
		t.Fatalf("%s has no files", name)
	}
	config := types.Config{Importer: importerOf(c.files, packages)}
	if _, err := config.Check(p.ImportPath, c.files, files, c.info); err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		c.readWaivers(file)
		ast.Inspect(file, c.visit)
	}
	return c.found
}

func (c *checker) readWaivers(file *ast.File) {
	c.waived = map[int]bool{}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if reason, ok := strings.CutPrefix(comment.Text, waiver); ok && !strings.HasPrefix(strings.TrimSpace(reason)+"//", "//") {
				c.waived[c.files.Position(comment.Pos()).Line] = true
			}
		}
	}
}

func (c *checker) report(n ast.Node, format string, args ...any) {
	c.found = append(c.found, violation{c.files.Position(n.Pos()), fmt.Sprintf(format, args...)})
}

func (c *checker) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.ImportSpec:
		if path, _ := strconv.Unquote(n.Path.Value); isImpure(path) {
			c.report(n, "imports %s", path)
		}
	case *ast.GoStmt:
		c.report(n, "starts a goroutine")
	case *ast.ChanType, *ast.SendStmt, *ast.SelectStmt:
		c.report(n, "uses a channel")
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			c.report(n, "uses a channel")
		}
	case *ast.RangeStmt:
		c.checkRange(n, c.info.TypeOf(n.X))
	case *ast.CallExpr:
		if strings.HasPrefix(c.funcName(n.Fun), "slices.Sorted") {
			c.sorted[n.Args[0]] = true
		}
		if slices.Contains([]string{"maps.All", "maps.Keys", "maps.Values"}, c.funcName(n.Fun)) && !c.sorted[n] {
			c.walksMap(n)
		}
	case *ast.Ident:
		if f, ok := c.info.Uses[n].(*types.Func); ok && f.Pkg() != nil {
			if what := effectOf(f); what != "" {
				c.report(n, "%s: %s", what, f.FullName())
			}
		}
	}
	return true
}

func (c *checker) checkRange(n *ast.RangeStmt, over types.Type) {
	switch t := over.Underlying().(type) {
	case *types.Map:
		c.walksMap(n)
	case *types.Chan:
		c.report(n, "uses a channel")
	case *types.Interface: // a type parameter's constraint
		for embedded := range t.EmbeddedTypes() {
			c.checkRange(n, embedded)
		}
	case *types.Union:
		c.checkRange(n, t.Term(0).Type())
	}
}

func (c *checker) walksMap(n ast.Node) {
	if !c.waived[c.files.Position(n.Pos()).Line] {
		c.report(n, "walks a map: sort its keys, or end the line with %q and why the order cannot matter", waiver)
	}
}

// funcName returns "package.Name" if e names a function.
func (c *checker) funcName(e ast.Expr) string {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		if f, ok := c.info.Uses[selector.Sel].(*types.Func); ok {
			return f.FullName()
		}
	}
	return ""
}

// isImpure reports whether the package exists to do I/O, run goroutines or draw random numbers.
// log/slog is allowed: the logger is handed in, and nothing comes back from it.
func isImpure(path string) bool {
	trees := []string{
		"os", "net", "sync", "syscall", "context", "io/ioutil", "crypto/rand", "hash/maphash",
		"golang.org/x/sync", "golang.org/x/sys", "golang.org/x/time", "google.golang.org/grpc", pebble, memberlist,
	}
	return path == "log" || path == "math/rand" || slices.ContainsFunc(trees, func(tree string) bool { return within(path, tree) })
}

// effectOf says what f does that a decision must not, if anything.
func effectOf(f *types.Func) string {
	pkg, name := short(f.Pkg().Path()), f.Name()
	if receiver := f.Signature().Recv(); receiver != nil {
		storage := []string{
			"./internal/storage/disk.Disk", "./logdb.DB", "./internal/storage/statedb.DB", "./internal/storage/statedb.Batch",
			"./snapshot.Source", "./snapshot.Stage",
		}
		switch {
		case slices.Contains(storage, short(strings.TrimPrefix(receiver.Type().String(), "*"))):
			return "touches storage"
		case pkg == "./internal/job" && name == "Run":
			return "runs a job"
		}
		return ""
	}
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
	switch {
	case pkg == "time" && slices.Contains(clock, name):
		return "touches the clock"
	case pkg == "math/rand/v2" && !strings.HasPrefix(name, "New"):
		return "draws from the global random source"
	case pkg == "fmt" && (strings.HasPrefix(name, "Print") || strings.HasPrefix(name, "Scan")):
		return "touches the terminal"
	case name == "Open" && slices.Contains([]string{"./internal/storage/disk", "./logdb", "./internal/storage/statedb", "./snapshot"}, pkg):
		return "touches storage"
	}
	return ""
}
