package certs

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"
)

func TestLimitedCertificate(t *testing.T) {
	ca, dir := newAuthority(t), t.TempDir()
	till := Identity{Name: "till", Spaces: map[string]Role{"orders": Write, "prices": Read}}
	must(Issue(dir, ca, Request{Identity: till, Expires: time.Now().Add(time.Hour)}))(t)
	store := must(Open(dir))(t)
	meet(t, store, openNode(t, forge(t, ca, "n1", Node))).want(t, till)

	// The first release gives every space to a certificate that has a unit which is a role's name.
	for _, unit := range store.loaded.Load().pair.Leaf.Subject.OrganizationalUnit {
		if ParseRole(unit) != 0 {
			t.Errorf("the unit %q is a role in every space", unit)
		}
	}
	check(t, till.RequireIn("orders", Write, "it"))
	check(t, till.RequireSomewhere(Write, "it"))
	wantError(t, till.RequireIn("prices", Write, "it"), `needs the role write in space "prices", and certificate "till" is limited to write:orders, read:prices`)
	wantError(t, till.RequireIn("Orders", Read, "it"), "is limited to")
	wantError(t, till.RequireIn("", Read, "it"), "is limited to")
	wantError(t, till.RequireSomewhere(Admin, "it"), "needs the role admin")
	wantError(t, till.Require(Read, "it"), "in the whole cluster")
}

func TestUnitsFromElsewhere(t *testing.T) {
	ca := newAuthority(t)
	node := openNode(t, forge(t, ca, "n1", Node))
	holding := func(units ...string) meeting {
		dir := forge(t, ca, "holder", Read, func(c *x509.Certificate) { c.Subject.OrganizationalUnit = units })
		return meet(t, unchecked(t, dir), node)
	}
	holding("Sales: north", "write").want(t, Identity{Name: "holder", Role: Write})
	holding("Sales", " WRITE : orders").want(t, Identity{Name: "holder", Spaces: map[string]Role{"orders": Write}})

	var many []string
	for i := range maxSpaces + 1 {
		many = append(many, fmt.Sprint("read:s", i))
	}
	for words, units := range map[string][]string{
		"leave out OU=write":       {"write", "write:orders"},
		"only admin, write and":    {"node:orders"},
		`"", which cannot name`:    {"read:"},
		`"a,b", which cannot name`: {"read:a,b"},
		`"*", which cannot name`:   {"read:*"},
		"two roles in space":       {"read:a", "write:a"},
		"has no role":              {"reader:a"},
		"the limit is 100":         many,
	} {
		caller := holding(units...).caller
		if wantError(t, caller.Refused, words); caller.Role != 0 || caller.Limited() {
			t.Errorf("%.3q was given %+v", units, caller.Identity)
		}
	}
}
