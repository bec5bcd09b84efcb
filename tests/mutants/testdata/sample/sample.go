// Package sample is what the tests of the mutants' tool plant bugs in.
package sample

const limit = 3

type counter struct{ n int }

func (c *counter) add(by int) { c.n += by }

func count[T any](values ...T) int { return len(values) }

func blank(_ int) string { return "blank" }
