// Package processes holds the whole product to its promises, on real processes that package proctest runs.
package processes
