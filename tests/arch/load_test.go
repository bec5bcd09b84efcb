package arch

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	module = "github.com/shardd/shardd"
	root   = "../.."
)

// listed is a package as `go list` describes it.
type listed struct {
	ImportPath, Dir, Export string
	GoFiles, XTestGoFiles   []string
	Imports, Deps           []string
}

// list runs `go list` at the module's root, and returns the packages by their short names.
func list(t *testing.T, args ...string) map[string]listed {
	t.Helper()
	watchSource(t)
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Dir,Export,GoFiles,XTestGoFiles,Imports,Deps")
	cmd.Args, cmd.Dir, cmd.Stderr = append(cmd.Args, args...), root, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	packages := map[string]listed{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages[short(p.ImportPath)] = p
	}
	return packages
}

func parse(t *testing.T, positions *token.FileSet, dir string, names []string) (files []*ast.File) {
	t.Helper()
	for _, name := range names {
		file, err := parser.ParseFile(positions, filepath.Join(dir, name), nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

// importerOf reads the types of packages that were listed with -export.
func importerOf(positions *token.FileSet, packages map[string]listed) types.Importer {
	return importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(packages[short(path)].Export)
	})
}

// watchSource reads every source directory. The go command reuses a test's result until something
// that the test itself opened has changed, and it cannot see what a child process reads.
func watchSource(t *testing.T) {
	t.Helper()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name() == "bin" || entry.Name()[0] == '.') {
			return filepath.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// short names the module's own packages as the go command does at its root: "." and "./node".
func short(path string) string {
	if within(path, module) {
		return "." + strings.TrimPrefix(path, module)
	}
	return path
}

// within reports whether path is tree or a package below it.
func within(path, tree string) bool { return path == tree || strings.HasPrefix(path, tree+"/") }
