// Package planner decides what a cluster should do next to look after itself. Plan is a pure
// function from layout and load to moves, transfers, splits and merges: it keeps nothing between
// rounds, changes none of its input and does no I/O.
package planner
