package arch

import (
	"go/ast"
	"go/doc"
	"go/token"
	"slices"
	"testing"
)

// lacksOf returns, sorted, what a reader of p's documentation would miss. It goes further than the
// linter, to methods and fields. The comments of generated code are buf lint's to check.
func lacksOf(t *testing.T, p listed) (lacks []string) {
	t.Helper()
	positions := token.NewFileSet()
	files := slices.DeleteFunc(parse(t, positions, p.Dir, p.GoFiles), ast.IsGenerated)
	if !slices.ContainsFunc(files, func(f *ast.File) bool { return f.Doc != nil }) {
		lacks = append(lacks, "the package has no doc comment")
	}
	examples := doc.Examples(parse(t, positions, p.Dir, p.XTestGoFiles)...)
	if !slices.ContainsFunc(examples, func(e *doc.Example) bool { return e.Output != "" }) {
		lacks = append(lacks, "no example has an Output comment")
	}
	for _, file := range files {
		for _, name := range uncommented(file) {
			lacks = append(lacks, name.Name+" has no doc comment")
		}
	}
	slices.Sort(lacks)
	return lacks
}

// uncommented lets the comment of a group of declarations stand for each.
func uncommented(file *ast.File) (names []*ast.Ident) {
	ast.FileExports(file)
	var group *ast.CommentGroup
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GenDecl:
			group = n.Doc
		case *ast.FuncDecl:
			if n.Doc == nil && (n.Recv == nil || isExportedType(n.Recv.List[0].Type)) {
				names = append(names, n.Name)
			}
			return false
		case *ast.ValueSpec:
			if n.Doc == nil && group == nil {
				names = append(names, n.Names...)
			}
			return false
		case *ast.TypeSpec:
			if n.Doc == nil && group == nil {
				names = append(names, n.Name)
			}
			for _, member := range membersOf(n.Type) {
				if member.Doc == nil {
					names = append(names, member.Names...)
				}
			}
			return false
		}
		return true
	})
	return names
}

func membersOf(t ast.Expr) []*ast.Field {
	switch t := t.(type) {
	case *ast.StructType:
		return t.Fields.List
	case *ast.InterfaceType:
		return t.Methods.List
	}
	return nil
}

// isExportedType looks at the first name in a receiver's type, as in *Table[K, V].
func isExportedType(receiver ast.Expr) bool {
	for n := range ast.Preorder(receiver) {
		if name, ok := n.(*ast.Ident); ok {
			return name.IsExported()
		}
	}
	return false
}
