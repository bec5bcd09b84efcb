// Command mutants tests the tests. It plants one protocol bug at a time, with Go's -overlay so that
// no source file changes, and expects some check to fail. `make mutants` calls it.
//
// A mutant replaces text that must occur exactly once in its file, and this package's own tests fail
// when a change to the code breaks that. Only a failed test is a catch: a mutant that does not
// compile, or a check that hangs or matches no test, is an error.
//
// main.go, mutant.go, switch.go, build.go and runner.go are the tool. Each other file lists the mutants of one
// subject, and list.go gathers them. A comment that begins with "Rule" states the safety rule that its mutant
// breaks, and docs/safety.md gives the argument that those rules make together.
package main
