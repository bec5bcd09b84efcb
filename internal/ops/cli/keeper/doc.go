// Package keeper runs a command so that neither it nor anything that it starts outlives a lease.
//
// The program that holds the lease can be killed or paused at any moment. So it starts a second copy
// of itself, the keeper, which starts the command and is told again and again until when that may
// run. The keeper ends the command's whole tree of processes when that time comes, when the command
// exits, or when the program dies. The command stays in the program's process group, so a terminal
// treats it as part of the same job.
//
// A program becomes able to act as its own keeper by importing this package.
package keeper
