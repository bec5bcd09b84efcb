// Package examples holds the tests of the example machines, which show how to use machinetest.
package examples
