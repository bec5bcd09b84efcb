// Package machinetest tests a machine with no servers to start.
//
// [New] is one shard in memory, on a clock that the test moves. Use it for what handlers do:
//
//	carts := machinetest.New(t, cart.Machine)
//	count, err := cart.Add.Call(t.Context(), carts, "alice", cart.Item{Name: "tea", Count: 2})
//	carts.Advance(24 * time.Hour) // fires the timers of that day
//
// [Simulate] is a whole cluster under faults. Use it to show that what the machine's callers rely on
// holds however their calls are delayed and interleaved, and though a handler may run more than once:
//
//	machinetest.Simulate(t, cart.Machine, func(t *testing.T, carts *machinetest.Cluster) {
//		for want := 1; want <= 50; want++ {
//			count, err := cart.Add.Call(t.Context(), carts, "alice", cart.Item{Name: "tea", Count: 1})
//			if err != nil || count != want {
//				t.Fatalf("got %d, %v; want %d", count, err, want)
//			}
//		}
//	})
//
// [NewSpaces] and [SimulateSpaces] are the same for several machines and spaces, with messages and transactions between them:
//
//	shop := machinetest.NewSpaces(t, machinetest.Spaces{"accounts": bank.Machine, "stock": stock.Machine})
//	err := shop.Transact(t.Context(), func(tx machine.Txn) error { ... })
//	balance, err := bank.Balance.Call(t.Context(), shop.Space("accounts"), "alice", struct{}{})
//
// [Options] has them all, for an earlier version of the machine or a hashed space:
//
//	carts := machinetest.Options{Version: 1, Hashed: true}.New(t, cart.Machine)
package machinetest
