// Package machinetest tests a machine without a cluster.
//
//	carts := machinetest.New(t, cart.Machine)
//	count, err := cart.Add.Call(t.Context(), carts, "alice", cart.Item{Name: "tea", Count: 2})
//	carts.Advance(24 * time.Hour) // fires the timers of that day
package machinetest
