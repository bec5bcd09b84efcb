package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
)

// maxSpaces bounds the spaces of one certificate, so that they fit the headers of a call that is passed on.
const maxSpaces = 100

// Identity is whom a certificate stands for. It has either Role or Spaces.
type Identity struct {
	// Name is the subject's common name. It is for messages, and grants nothing.
	Name string
	// Role holds in every space, and for the cluster as a whole. It is zero for a limited certificate, so a check
	// that knows nothing of spaces refuses one.
	Role Role
	// Spaces has a limited certificate's role in each space that it may use, by the space's name.
	Spaces map[string]Role
}

// Limited reports whether the certificate is good only for named spaces.
func (id Identity) Limited() bool { return len(id.Spaces) > 0 }

// RoleIn returns the holder's role in a space, which is zero if it has none.
func (id Identity) RoleIn(space string) Role { return max(id.Role, id.Spaces[space]) }

// Require returns an error unless the holder has at least that role in the whole cluster. what names the thing attempted.
func (id Identity) Require(role Role, what string) error {
	switch {
	case id.Role >= role:
		return nil
	case id.Limited():
		return fmt.Errorf("%s needs the role %s in the whole cluster, and %s", what, role, id.shortfall())
	default:
		return fmt.Errorf("%s needs the role %s, and %s", what, role, id.shortfall())
	}
}

// RequireIn is Require for something that stays within one space.
func (id Identity) RequireIn(space string, role Role, what string) error {
	switch {
	case !id.Limited():
		return id.Require(role, what)
	case id.RoleIn(space) >= role:
		return nil
	default:
		return fmt.Errorf("%s needs the role %s in space %.128q, and %s", what, role, space, id.shortfall())
	}
}

// RequireSomewhere is Require for something whose space is not known yet. The caller must see to it that RequireIn follows.
func (id Identity) RequireSomewhere(role Role, what string) error {
	for _, held := range id.Spaces {
		if held >= role {
			return nil
		}
	}
	if id.Role >= role {
		return nil
	}
	return fmt.Errorf("%s needs the role %s, and %s", what, role, id.shortfall())
}

// shortfall ends a refusal with what the holder has.
func (id Identity) shortfall() string {
	if !id.Limited() {
		return fmt.Sprintf("certificate %.64q has the role %s: use another certificate", id.Name, id.Role)
	}
	units := id.Units()
	if more := len(units) - maxNamesShown; more > 0 {
		units = append(units[:maxNamesShown], fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("certificate %.64q is limited to %s: use another certificate", id.Name, strings.Join(units, ", "))
}

// Units returns the organizational units that stand for the identity: one role, or ROLE:SPACE for each space.
//
// A build that knows nothing of limits finds no role among the units of a limited certificate, and so refuses it.
func (id Identity) Units() (units []string) {
	if id.Role != 0 {
		units = append(units, id.Role.String())
	}
	for _, space := range slices.Sorted(maps.Keys(id.Spaces)) {
		units = append(units, id.Spaces[space].String()+":"+space)
	}
	return units
}

// ParseIdentity is the inverse of Units. It passes over a unit that names no role. An error reads on from the
// certificate's name, and comes with an identity that may do nothing.
func ParseIdentity(name string, units []string) (Identity, error) {
	id := Identity{Name: name}
	for _, unit := range units {
		if err := id.add(unit); err != nil {
			return Identity{Name: name}, err
		}
	}
	var err error
	switch {
	case id.Role == 0 && !id.Limited():
		err = errors.New("has no role: issue it with OU=node, OU=admin, OU=write or OU=read in its subject, or with the like of OU=write:SPACE")
	case id.Role != 0 && id.Limited():
		err = fmt.Errorf("has the role %s in every space, and roles in named spaces too: to limit it, leave out OU=%[1]s", id.Role)
	case len(id.Spaces) > maxSpaces:
		err = fmt.Errorf("names %d spaces, and the limit is %d", len(id.Spaces), maxSpaces)
	default:
		return id, nil
	}
	return Identity{Name: name}, err
}

func (id *Identity) add(unit string) error {
	word, space, limited := strings.Cut(unit, ":")
	role, space := ParseRole(word), strings.TrimSpace(space)
	switch {
	case role == 0:
	case !limited && id.Role != 0 && id.Role != role:
		return fmt.Errorf("has two roles, %s and %s: issue it with one", id.Role, role)
	case !limited:
		id.Role = role
	case role == Node:
		return errors.New("limits the role node to a space: only admin, write and read can be limited")
	case !base.IsSpaceName(space):
		return fmt.Errorf("is limited to %.140q, which cannot name a space: give each space by its whole name, with no pattern or list", space)
	case id.Spaces[space] != 0 && id.Spaces[space] != role:
		return fmt.Errorf("has two roles in space %q, %s and %s: issue it with one", space, id.Spaces[space], role)
	case id.Spaces == nil:
		id.Spaces = map[string]Role{space: role}
	default:
		id.Spaces[space] = role
	}
	return nil
}

func identityOf(cert *x509.Certificate) (Identity, error) {
	id, err := ParseIdentity(cert.Subject.CommonName, cert.Subject.OrganizationalUnit)
	if err != nil {
		return Identity{}, fmt.Errorf("%s %w", describe(cert), err)
	}
	return id, nil
}
