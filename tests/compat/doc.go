// Package compat holds what releases have written and sent, and the tests that this build still reads
// all of it and refuses what is newer. docs/formats.md says when to add a set of fixtures, and how.
package compat
