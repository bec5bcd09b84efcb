// Package doc holds the tests of the manual. They take its links, names, commands and Go code
// out of the Markdown itself, so a page that no longer fits the product fails. docs/testing.md says
// what is checked.
package doc
