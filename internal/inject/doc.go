// Package inject holds the switches with which tests and "shardd dev" disturb a node: cut and slow links,
// a wrong clock, and the like. They travel in the context that starts the node, so they are no part of
// its configuration, and a user's program cannot set them.
package inject
