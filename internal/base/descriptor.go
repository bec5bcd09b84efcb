package base

import "cmp"

// Generation rises each time that a cluster is recovered from a lost majority. It starts at zero.
type Generation uint64

// Descriptor is a shard's span, epoch and replicas, as its own log committed them.
type Descriptor struct {
	Group  GroupID
	Space  Space
	Span   Span
	Epoch  Epoch
	Config Config
	// Generation is the cluster's when a recovery last rebuilt any part of the span.
	Generation Generation
}

// Newer reports whether d supersedes o, which describes the same group or an overlapping span.
func (d Descriptor) Newer(o Descriptor) bool {
	return cmp.Or(cmp.Compare(d.Generation, o.Generation), cmp.Compare(d.Epoch, o.Epoch), cmp.Compare(d.Config.Index, o.Config.Index)) > 0
}
