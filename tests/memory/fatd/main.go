// Command fatd is a daemon with the machine of the memory tests.
package main

import (
	"github.com/shardd/shardd"
	"github.com/shardd/shardd/tests/memory"
)

func main() { shardd.Main(memory.Machine) }
