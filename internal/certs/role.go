package certs

import "strings"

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
