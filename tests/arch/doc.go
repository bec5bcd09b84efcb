// Package arch holds only tests. They keep three rules of the architecture: imports run one way;
// the packages that make decisions do no I/O, so that a seed can replay them; and the offered API is
// documented, and is what api/go.txt records.
package arch
