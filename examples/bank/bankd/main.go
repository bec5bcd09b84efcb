// Command bankd is shardd with the bank machine in it. Try `go run ./examples/bank/bankd dev`.
package main

import (
	"github.com/shardd/shardd"
	"github.com/shardd/shardd/examples/bank"
)

func main() { shardd.Main(bank.Machine) }
