// Package examples holds the tests of the example machines, which show how to use machinetest.
//
// The packages below it are there to be read and copied. They may change in any release.
package examples
