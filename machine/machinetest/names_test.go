package machinetest_test

import (
	"testing"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

type transactingFeed interface {
	machine.Transactor
	machine.Feed
}

func TestALoneSpaceHasOneNameAndAdvisesATest(t *testing.T) {
	check := func(t *testing.T, c transactingFeed, name string) {
		addIn := func(space string) error {
			return c.Transact(t.Context(), func(tx machine.Txn) error {
				_, err := addLine.Call(t.Context(), tx.Space(space), "ann", "tea")
				return err
			})
		}
		is(t, addIn(name), nil)
		err := addIn("typo")
		is(t, err, calling.ErrNotApplied)
		says(t, err, `the test has no space "typo", only ["`+name+`"]`)

		var last error
		for _, err := range c.Changes(t.Context(), machine.ChangesRequest{From: machine.FromNow}) {
			last = err
		}
		is(t, last, machine.ErrChangesNotKept)
		says(t, last, "machinetest.Options{KeepChanges: time.Hour}")
	}
	t.Setenv("MACHINETEST_SEEDS", "1")
	check(t, machinetest.New(t, carts), carts.Name())
	check(t, machinetest.NewSpaces(t, machinetest.Spaces{"mine": carts}).Space("mine"), "mine")
	machinetest.Simulate(t, carts, func(t *testing.T, c *machinetest.Cluster) { check(t, c, carts.Name()) })
}
