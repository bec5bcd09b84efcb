// Package memory holds real nodes to their memory budget, under the loads that would break it. Its ordinary tests are
// small. `make memory` runs large ones under a hard cap, and reports each node's peak.
package memory
