// Command shardd runs a node, or a whole cluster for development, with the built-in machines.
package main

import "github.com/shardd/shardd"

func main() { shardd.Main() }
