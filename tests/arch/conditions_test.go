package arch

import (
	"go/ast"
	"go/token"
	"testing"
)

// An if or a switch may declare variables of its own. One that changes anything else hides that from a
// reader who skims its condition.
func TestNoConditionHidesAnEffect(t *testing.T) {
	positions := token.NewFileSet()
	check := func(init ast.Stmt) {
		if assignment, ok := init.(*ast.AssignStmt); init != nil && (!ok || assignment.Tok != token.DEFINE) {
			t.Errorf("%s: put this statement on a line of its own", positions.Position(init.Pos()))
		}
	}
	for _, p := range list(t, "./...") {
		for _, file := range parse(t, positions, p.Dir, p.GoFiles) {
			ast.Inspect(file, func(node ast.Node) bool {
				switch statement := node.(type) {
				case *ast.IfStmt:
					check(statement.Init)
				case *ast.SwitchStmt:
					check(statement.Init)
				}
				return !ast.IsGenerated(file)
			})
		}
	}
}
