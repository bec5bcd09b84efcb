// Package calling is what the callers of a machine share: a call's options, the errors that it can end in,
// and the way round the network that a node gives its own client. Packages machine, client and node offer
// these under their own names.
package calling
