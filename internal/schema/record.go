package schema

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// Record is an encoded pb.Schemas. It stays encoded because every replica holds one, and seldom looks inside.
// The zero value has recorded nothing.
//
// With, Union and Since run while entries are applied, so what they return must not change.
type Record string

func (r Record) decode() (*pb.Schemas, error) {
	decoded := &pb.Schemas{}
	if decoded.UnmarshalVT([]byte(r)) != nil {
		return nil, errors.New("the shard's schema does not decode")
	}
	if err := wire.CheckKnown(decoded); err != nil {
		return nil, fmt.Errorf("the shard's schema has a newer format: %w; run a newer build", err)
	}
	return decoded, nil
}

// Validate says why this build cannot read a record that has come from outside the cluster, or returns nil.
func (r Record) Validate() error {
	_, err := r.decode()
	return err
}

// change returns the record as edit leaves it. A record that this build cannot read is left as it is, and goes on
// refusing the build.
func (r Record) change(edit func(*pb.Schemas)) Record {
	decoded, err := r.decode()
	if err != nil {
		return r
	}
	edit(decoded)
	encoded, err := decoded.MarshalVT()
	if err != nil {
		panic(fmt.Sprintf("encoding a shard's schema: %v", err))
	}
	return Record(encoded)
}

// With returns a record that also has all of build.
func (r Record) With(build *pb.Schema) Record {
	return r.change(func(all *pb.Schemas) {
		recorded := atVersion(all, build.GetVersion())
		if recorded == nil {
			recorded = &pb.Schema{Version: build.GetVersion()}
			all.Schemas = append(all.Schemas, recorded)
		}
		recorded.Fields = unite(recorded.GetFields(), build.GetFields(), exactly)
	})
}

// Union returns the record of a shard that has absorbed another.
func (r Record) Union(other Record) Record {
	decoded, err := other.decode()
	if err != nil {
		return other
	}
	for _, s := range decoded.GetSchemas() {
		r = r.With(s)
	}
	return r
}

// Since drops the versions below the given one, whose builds can no longer run the shard.
func (r Record) Since(version base.Version) Record {
	return r.change(func(all *pb.Schemas) {
		all.Schemas = slices.DeleteFunc(all.Schemas, func(s *pb.Schema) bool { return base.Version(s.GetVersion()) < version })
	})
}

// Covers reports whether the record already has all of build.
func (r Record) Covers(build *pb.Schema) bool {
	return len(build.GetFields()) == 0 || r.With(build) == r
}

func atVersion(all *pb.Schemas, version uint32) *pb.Schema {
	for _, s := range all.GetSchemas() {
		if s.GetVersion() == version {
			return s
		}
	}
	return nil
}

// unite adds members to recorded. A name that comes with another kind is added a second time, so that a build which
// has it as either is refused. Only a merge can bring that about.
func unite(recorded, members []*pb.Stored, names naming) []*pb.Stored {
	earlier := recorded
	for _, m := range members {
		same := names.matches(earlier, m, members)
		i := slices.IndexFunc(same, func(known *pb.Stored) bool { return known.GetKind() == m.GetKind() })
		if i < 0 {
			recorded = append(recorded, proto.CloneOf(m))
			continue
		}
		same[i].Members = unite(same[i].GetMembers(), m.GetMembers(), namingIn(m))
	}
	return recorded
}
