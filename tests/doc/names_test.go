package doc

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var goName = regexp.MustCompile(`^\w+(\.\w+)?$`)

func TestLinksResolve(t *testing.T) {
	pages := manual(t)
	for _, p := range pages {
		for _, l := range p.links {
			if strings.Contains(l.target, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(l.target, "#")
			target := p.name
			if file != "" {
				target = path.Join(path.Dir(p.name), file)
			}
			hasAnchor := func(p page) bool { return p.name == target && slices.Contains(p.anchors, anchor) }
			switch {
			case len(glob(t, target)) == 0:
				t.Errorf("%s: there is no %s", l.place, target)
			case anchor != "" && !slices.ContainsFunc(pages, hasAnchor):
				t.Errorf("%s: %s has no heading #%s", l.place, target, anchor)
			case path.Ext(target) == ".go" && goName.MatchString(l.text) && path.Ext(l.text) != ".go" && !slices.Contains(declared(t, target), l.text):
				t.Errorf("%s: %s does not declare %s", l.place, target, l.text)
			}
		}
	}
}

// declared returns a Go file's top-level names, with each method as Type.Method.
func declared(t *testing.T, name string) (names []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			receiver := ""
			if n.Recv != nil {
				receiver, _, _ = strings.Cut(strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*"), "[")
				receiver += "."
			}
			names = append(names, receiver+n.Name.Name)
		case *ast.TypeSpec:
			names = append(names, n.Name.Name)
		case *ast.ValueSpec:
			for _, value := range n.Names {
				names = append(names, value.Name)
			}
		default:
			return true
		}
		return false
	})
	return names
}

func TestReadmeLinksToEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, p := range manual(t) {
		if p.name != "README.md" && !strings.Contains(readme, "]("+p.name+")") {
			t.Errorf("README.md has no link to %s", p.name)
		}
	}
}

func TestNamedFilesTestsAndMutantsExist(t *testing.T) {
	var (
		sourcePath = regexp.MustCompile(`^((?:internal|tests)/[\w./]+|[\w/]+/\w+\.(go|proto))$`)
		testName   = regexp.MustCompile(`^Test[A-Z]\w+$`)

		tests   = readAll(t, "*_test.go", "*/*_test.go", "*/*/*_test.go", "*/*/*/*_test.go")
		mutants = readAll(t, "tests/mutants/*.go")
	)
	for _, p := range manual(t) {
		for _, span := range p.spans {
			mutant, chosen := strings.CutPrefix(span.text, "make mutants ONLY=")
			switch {
			case p.name != tutorial && sourcePath.MatchString(span.text) && len(glob(t, span.text)) == 0:
				t.Errorf("%s: there is no %s", span.place, span.text)
			case testName.MatchString(span.text) && !strings.Contains(tests, "\nfunc "+span.text+"("):
				t.Errorf("%s: there is no test %s", span.place, span.text)
			case chosen && !strings.Contains(mutants, `"`+mutant+`"`):
				t.Errorf("%s: there is no mutant %s", span.place, mutant)
			}
		}
	}
}
