// Package doc holds the tests of the manual. They take its links, names, commands and Go code
// out of the Markdown itself, so a page that no longer fits the product fails.
//
// They run the shell blocks against real processes, except those in notRun, type-check the Go blocks, and play
// the calls in docs/builtins.md. They check that every link, command, flag, test and mutant that a page names
// exists. They do not check figures in prose.
package doc
