package wire

import (
	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// Vetted is a parcel that this node has checked, or made itself.
type Vetted struct {
	*sharddpb.Parcel
	// NewestOperation is, of the operations that the parcel calls, the one that needs the highest
	// version of the machine. It is empty if version 1 has them all.
	NewestOperation string
	// BuiltIn is one of the built-in operations that it calls, if it calls any.
	BuiltIn string
	// Arrived is when it reached the node, if it has traces.
	Arrived base.Time
}
