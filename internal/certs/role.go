package certs

import (
	"crypto/x509"
	"fmt"
	"strings"
)

// Role is what a certificate's holder may do. The zero Role may do nothing.
type Role uint8

// Each role may do all that those before it may, so roles compare with < and min.
const (
	// Read runs queries, and sees the cluster's layout and health.
	Read Role = iota + 1
	// Write also runs commands.
	Write
	// Admin also changes the cluster, and copies its data in and out.
	Admin
	// Node also speaks the peer protocol, and serves.
	Node
)

func (r Role) String() string {
	switch r {
	case Read:
		return "read"
	case Write:
		return "write"
	case Admin:
		return "admin"
	case Node:
		return "node"
	default:
		return "none"
	}
}

// ParseRole returns the role of that name, in any letter case, or zero.
func ParseRole(name string) Role {
	for role := Read; role <= Node; role++ {
		if strings.EqualFold(strings.TrimSpace(name), role.String()) {
			return role
		}
	}
	return 0
}

// Identity is whom a certificate stands for.
type Identity struct {
	// Name is the subject's common name. It is for messages, and grants nothing.
	Name string
	Role Role
}

// Require returns an error unless the holder has at least that role. what names the thing attempted.
func (id Identity) Require(role Role, what string) error {
	if id.Role >= role {
		return nil
	}
	return fmt.Errorf("%s needs the role %s, and certificate %.64q has the role %s: use another certificate", what, role, id.Name, id.Role)
}

func identityOf(cert *x509.Certificate) (Identity, error) {
	id := Identity{Name: cert.Subject.CommonName}
	for _, unit := range cert.Subject.OrganizationalUnit {
		switch role := ParseRole(unit); {
		case role == 0:
		case id.Role != 0 && id.Role != role:
			return Identity{}, fmt.Errorf("%s has two roles, %s and %s: issue it with one", describe(cert), id.Role, role)
		default:
			id.Role = role
		}
	}
	if id.Role == 0 {
		return Identity{}, fmt.Errorf("%s has no role: issue it with OU=node, OU=admin, OU=write or OU=read in its subject", describe(cert))
	}
	return id, nil
}
