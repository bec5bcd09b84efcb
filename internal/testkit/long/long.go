// Package long marks the tests that take ten seconds or more. A plain `go test ./...` leaves them out, so that it ends
// within five minutes on two cores. `make test` and `make mutants` run them.
package long

import (
	"os"
	"testing"
)

// Variable is the environment variable that asks for the long tests, with any value but the empty one.
const Variable = "SHARDD_LONG_TESTS"

// Wanted reports whether the long tests were asked for.
func Wanted() bool { return os.Getenv(Variable) != "" }

// Test skips t unless the long tests were asked for.
func Test(t *testing.T) {
	t.Helper()
	if !Wanted() {
		t.Skipf("it is long: set %s=1, or run make test", Variable)
	}
}
