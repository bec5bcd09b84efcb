// Package archtest holds only tests. They keep two rules of the architecture: imports run one way,
// and the packages that make decisions do no I/O, so that a seed can replay them.
package archtest
