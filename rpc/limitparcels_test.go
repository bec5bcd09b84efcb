package rpc

import (
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestALimitedCertificateSendsOnlyListedParcels(t *testing.T) {
	holder := certs.Identity{Spaces: map[string]certs.Role{"own": certs.Admin}}
	listed := map[protoreflect.Name]certs.Role{"commands": certs.Write, "queries": certs.Read, "scan": certs.Read, "watch": certs.Read}
	fields := new(sharddpb.Parcel).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field, parcel := fields.Get(i), new(sharddpb.Parcel)
		if field.Kind() == protoreflect.BytesKind && !field.IsList() {
			parcel.ProtoReflect().Set(field, protoreflect.ValueOfBytes([]byte{1}))
		} else if field.Message() != nil {
			parcel.ProtoReflect().Mutable(field)
		}
		needs, refused := needsOf(holder, wire.Vetted{Parcel: parcel})
		if want := listed[field.Name()]; want == 0 && refused == nil || want != 0 && (refused != nil || needs.role != want) {
			t.Errorf("a parcel with only %s needs %+v and is refused with %v, want the role %s", field.Name(), needs, refused, want)
		}
	}

	const unlisted = "(new)"
	section := wire.AppendCall(wire.BeginSection(nil, base.ClientID{}, 0), 0, 0, unlisted, "k", nil)
	for _, parcel := range []*sharddpb.Parcel{{Commands: section}, {Queries: section}, {Scan: &sharddpb.Scan{Operation: unlisted}}} {
		if _, refused := needsOf(holder, wire.Vetted{Parcel: parcel, BuiltIn: unlisted}); refused == nil || refused.GetCode() != refusal.Denied {
			t.Errorf("a built-in operation that is not listed got %v in {%v}", refused, parcel)
		}
	}
}
