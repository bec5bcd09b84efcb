package shardd_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/testkit/scratch"
)

// This is the whole of a server. Run it as `bankd dev`, or as `bankd serve` on each host.
func ExampleMain() {
	shardd.Main(bank.Machine)
}

// A program calls the machine that such a server has, by importing the same package.
func Example() {
	address, stop := scratch.Cluster(bank.Machine) // or `bankd dev`, at 127.0.0.1:7401
	defer stop()

	ctx := context.Background()
	c, err := client.Dial(ctx, client.Config{Endpoints: []string{address}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	accounts := c.Space("bank")
	fmt.Println(bank.Deposit.Call(ctx, accounts, "alice", 50))
	_, err = bank.Deposit.Call(ctx, accounts, "alice", -80)
	fmt.Println(errors.Is(err, bank.ErrFunds))
	fmt.Println(bank.Balance.Call(ctx, accounts, "alice", struct{}{}))
	// Output:
	// 50 <nil>
	// true
	// 50 <nil>
}
