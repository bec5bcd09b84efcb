//go:build !unix

package daemon

// These have nothing to do where there is no job control.

func ignoreConsoleSignals() {}
func ignoreHangup()         {}
