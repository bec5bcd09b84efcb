//go:build !linux

package child

import "os/exec"

// dieWithParent does nothing, since only Linux offers this.
func dieWithParent(*exec.Cmd) {}
