package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/pb"
)

// Check says how a build would misread what the builds of its own version have stored, or returns nil. A build with
// another version is its author's word that it reads the earlier forms.
//
// The error puts no name in double quotes, since a log withholds what is in those, and these names are no user's data.
func (r Record) Check(build *pb.Schema) error {
	all, err := r.decode()
	if err != nil {
		return err
	}
	return check(atVersion(all, build.GetVersion()).GetFields(), build.GetFields(), place{})
}

// place is what holds the members that are being compared. The zero value is the machine itself.
type place struct {
	path   string
	holder *pb.Stored
}

// name words a member, as in accounts[].Owner.Name.
func (p place) name(m *pb.Stored) string {
	switch p.holder.GetKind() {
	case pb.Stored_KIND_UNSPECIFIED:
		return m.GetName()
	case pb.Stored_KIND_STRUCT:
		return p.path + "." + m.GetName()
	case pb.Stored_KIND_MESSAGE:
		return fmt.Sprintf("%s.%s(%s)", p.path, m.GetLabel(), m.GetName())
	case pb.Stored_KIND_QUOTED:
		return p.path
	}
	if m.GetName() == Key {
		return "the key of " + p.path
	}
	return p.path + "[]"
}

func (p place) names(members []*pb.Stored) string {
	const most = 3
	var names []string
	for _, m := range members[:min(len(members), most)] {
		names = append(names, p.name(m))
	}
	if len(members) > most {
		names = append(names, fmt.Sprintf("and %d more", len(members)-most))
	}
	return strings.Join(names, ", ")
}

// The names of the members of a table, a map, a list and a quoted value.
const (
	Key   = "key"
	Value = "value"
)

func check(recorded, members []*pb.Stored, at place) error {
	naming := namingIn(at.holder)
	var added []*pb.Stored
	lacked := slices.Clone(recorded)
	for _, m := range members {
		same := naming.matches(recorded, m, members)
		if len(same) == 0 {
			added = append(added, m)
		}
		for _, known := range same {
			if known.GetKind() != m.GetKind() {
				return fmt.Errorf("it has %s as %s, which is stored as %s", at.name(m), describe(m), describe(known))
			}
			if err := check(known.GetMembers(), m.GetMembers(), place{at.name(m), m}); err != nil {
				return err
			}
			lacked = slices.DeleteFunc(lacked, func(other *pb.Stored) bool { return other == known })
		}
	}
	if len(added) > 0 && len(lacked) > 0 {
		return fmt.Errorf("it lacks the stored %s and adds %s, as a rename would", at.names(lacked), at.names(added))
	}
	if naming == inAnyCase {
		return checkTwins(recorded, members, slices.Concat(added, lacked), at)
	}
	return nil
}

// checkTwins refuses a member that only one side knows, if the other side would read it into a member of its own.
func checkTwins(recorded, members, onOneSide []*pb.Stored, at place) error {
	for _, m := range onOneSide {
		others := recorded
		if slices.Contains(recorded, m) {
			others = members
		}
		if other := twin(others, m); other != nil {
			return fmt.Errorf("%s and %s differ only in letter case, so a build that has just one takes the other for it",
				at.name(m), at.name(other))
		}
	}
	return nil
}

func describe(m *pb.Stored) string {
	switch m.GetKind() {
	case pb.Stored_KIND_INTEGER:
		return "an integer"
	case pb.Stored_KIND_BASE64:
		return "bytes in base64"
	case pb.Stored_KIND_OWN_JSON:
		return "a type that writes its own JSON"
	case pb.Stored_KIND_RAW:
		return "raw bytes or text"
	case pb.Stored_KIND_PACKED:
		return "a Packer"
	case pb.Stored_KIND_ZIGZAG:
		return "a zigzag integer"
	case pb.Stored_KIND_QUOTED:
		return "a value inside a string"
	case pb.Stored_KIND_MESSAGE:
		return "a protobuf message"
	default:
		return "a " + strings.ToLower(strings.TrimPrefix(m.GetKind().String(), "KIND_"))
	}
}
