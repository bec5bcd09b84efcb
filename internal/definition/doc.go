// Package definition is a machine as the engine sees it: named operations on bytes, with their Go types
// erased. Package machine fills one in, and package apply runs it. Programs outside the project cannot
// name these types.
package definition
