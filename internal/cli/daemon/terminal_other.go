//go:build !unix

package daemon

import "os"

// prepareTerminal has nothing to do where there is no job control.
func prepareTerminal() []os.Signal { return nil }
