package arch

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// surface is all of a package that another can name, one line for each thing.
type surface struct {
	pkg   *types.Package
	lines []string
	// leaks are the project's packages that the lines name, and that are not offered.
	leaks []string
}

// surfaceOf leaves out generated code, whose source the images in api/ record.
func surfaceOf(t *testing.T, packages map[string]listed, name string) *surface {
	t.Helper()
	files := token.NewFileSet()
	pkg, err := importerOf(files, packages).Import(packages[name].ImportPath)
	if err != nil {
		t.Fatal(err)
	}
	s := &surface{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if o := pkg.Scope().Lookup(name); o.Exported() && !strings.HasSuffix(files.Position(o.Pos()).Filename, ".pb.go") {
			s.addObject(o)
		}
	}
	return s
}

func (s *surface) addObject(o types.Object) {
	if named, ok := o.Type().(*types.Named); ok && named.Obj() == o {
		s.addType(named)
	} else if c, ok := o.(*types.Const); ok {
		s.add("%s = %s", types.ObjectString(c, s.qualify), c.Val().ExactString())
	} else {
		s.add("%s", types.ObjectString(o, s.qualify))
	}
}

func (s *surface) addType(named *types.Named) {
	name := named.Obj().Name()
	switch under := named.Underlying().(type) {
	case *types.Struct:
		s.add("type %s struct", s.show(named))
		for i := range under.NumFields() {
			if f, tag := under.Field(i), under.Tag(i); f.Exported() {
				s.add("field %s.%s %s%s", name, f.Name(), s.show(f.Type()), noteIf(tag != "", " `"+tag+"`"))
			}
		}
	case *types.Interface:
		if !under.IsMethodSet() {
			s.add("type %s %s", s.show(named), s.show(under))
			return
		}
		methods := slices.Collect(under.Methods())
		exported := slices.DeleteFunc(slices.Clone(methods), func(m *types.Func) bool { return !m.Exported() })
		s.add("type %s interface%s", s.show(named), noteIf(len(exported) < len(methods), ", sealed"))
		for _, m := range exported {
			s.add("method %s.%s", name, s.signature(m))
		}
	default:
		s.add("type %s %s", s.show(named), s.show(under))
	}
	onValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if m := selection.Obj(); m.Exported() {
			s.add("method (%s%s) %s", noteIf(onValue.Lookup(m.Pkg(), m.Name()) == nil, "*"), name, s.signature(m))
		}
	}
}

func (s *surface) signature(method types.Object) string {
	return method.Name() + strings.TrimPrefix(s.show(method.Type()), "func")
}

// madeUpName matches the names that the compiler gives to the results of a function that returns from inside a loop over an iterator.
var madeUpName = regexp.MustCompile(`#rv\d+ `)

func (s *surface) show(t types.Type) string {
	return madeUpName.ReplaceAllString(types.TypeString(t, s.qualify), "")
}

func (s *surface) qualify(other *types.Package) string {
	if other == s.pkg {
		return ""
	}
	if name := short(other.Path()); within(other.Path(), module) && !isOffered(name) && !slices.Contains(s.leaks, name) {
		s.leaks = append(s.leaks, name)
	}
	return other.Name()
}

func (s *surface) add(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func (s *surface) text() string {
	heading := fmt.Sprintf("package %s %q", s.pkg.Name(), s.pkg.Path())
	return strings.Join(append([]string{heading}, s.lines...), "\n\t") + "\n"
}

func noteIf(holds bool, note string) string {
	if holds {
		return note
	}
	return ""
}
