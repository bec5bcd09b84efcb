// Package cli holds what the two command lines share: running a command tree, exit codes, flag
// types, advice on a mistyped line, and safe text. The commands are in daemon and ctl, kept apart so
// that shardctl links no storage engine.
//
// Results go to standard output and everything else to standard error. A command prints no error
// itself: it returns one, and Execute prints it once and picks the exit code.
package cli
