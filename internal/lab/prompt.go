//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
)

const promptCommands = "kill NODE, start NODE, isolate NODE, delay [NODE] TIME, heal [NODE], timeout TIME and quit"

// prompt obeys the user until quit, the end of input, or a signal.
func (l *lab) prompt() error {
	fmt.Printf("\nDashboard: http://%s\nIn another terminal:\n\n  export SHARDCTL_ENDPOINTS=%s\n\nThe commands are %s.\n",
		loopback(l.ports.dashboard(0)), l.ports.endpoints(), promptCommands)
	lines := make(chan string)
	// Nobody waits for this, since a read of standard input cannot be interrupted.
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
		lines <- "quit"
	}()
	for {
		fmt.Print("lab> ")
		select {
		case <-l.ctx.Done():
			return nil
		case line := <-lines:
			if word := strings.ToLower(strings.TrimSpace(line)); word == "quit" || word == "exit" {
				return nil
			}
			if err := l.cluster.obey(l.ctx, line); err != nil {
				fmt.Fprintln(os.Stderr, err)
			}
		}
	}
}
