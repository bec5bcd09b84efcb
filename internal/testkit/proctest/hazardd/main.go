// Command hazardd is a daemon with the machines of package hazard, for tests.
package main

import (
	"github.com/shardd/shardd"
	"github.com/shardd/shardd/internal/testkit/proctest/hazard"
)

func main() { shardd.Main(hazard.Machine, hazard.FSM.Machine) }
