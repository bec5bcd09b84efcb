package peer

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
)

// maxEndpoints bounds the addresses that one name on a --join list stands for.
const maxEndpoints = 256

// lookupFunc is net.Resolver.LookupNetIP.
type lookupFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)

// resolve returns the addresses that a host and port stand for, in order. It returns none if the name
// does not resolve, which dialling it reports.
func (lookup lookupFunc) resolve(ctx context.Context, address string) []netip.AddrPort {
	host, digits, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(digits, 10, 16)
	ips, _ := lookup(ctx, "ip", host)
	var all []netip.AddrPort
	for _, ip := range ips {
		all = append(all, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
	}
	slices.SortFunc(all, netip.AddrPort.Compare)
	all = slices.Compact(all)
	return all[:min(len(all), maxEndpoints)]
}

// endpoint is one place that an address on the list leads to.
type endpoint struct {
	// place is the address's in the list.
	place int
	// dialled is the address itself, unless that is a name for several.
	dialled string
	ipv6    bool
	conn    *Conn
}

// expand gives each of a name's addresses an endpoint, since each may be a node of its own.
func (g *Greeter) expand(ctx context.Context) []*endpoint {
	byPlace := make([][]*endpoint, len(g.addresses))
	var resolving sync.WaitGroup
	for place, address := range g.addresses {
		resolving.Go(func() {
			for _, a := range g.lookup.resolve(ctx, address) {
				byPlace[place] = append(byPlace[place], &endpoint{place: place, dialled: a.String(), ipv6: a.Addr().Is6()})
			}
			if len(byPlace[place]) <= 1 {
				byPlace[place] = []*endpoint{{place: place, dialled: address}}
			}
		})
	}
	resolving.Wait()
	return slices.Concat(byPlace...)
}

// withoutSpareAddresses drops the failures that do not stand for a node. One host often has addresses
// on which its node does not listen: any but the one that answers, if the node goes by that very name,
// and otherwise those of the other IP version.
func withoutSpareAddresses(endpoints []*endpoint, greetings []Greeting) (kept []Greeting) {
	for i, g := range greetings {
		var named, sameVersion, otherVersion bool
		for j, answer := range greetings {
			if answer.Err == nil && answer.Address == g.Address {
				named = named || answer.Node.GetAddress() == g.Address
				sameVersion = sameVersion || endpoints[j].ipv6 == endpoints[i].ipv6
				otherVersion = otherVersion || endpoints[j].ipv6 != endpoints[i].ipv6
			}
		}
		spare := named || otherVersion && !sameVersion
		if g.Err == nil || !spare {
			kept = append(kept, g)
		}
	}
	return kept
}

// Direct reports whether a greeting came from the address that its node advertises. If not, something
// such as a load balancer may stand between.
func (g *Greeter) Direct(ctx context.Context, greeting Greeting) bool {
	if greeting.Address == greeting.Node.GetAddress() {
		return true
	}
	advertised := g.lookup.resolve(ctx, greeting.Node.GetAddress())
	for _, dialled := range g.lookup.resolve(ctx, greeting.Endpoint) {
		for _, own := range advertised {
			// A node that listens on every interface is also found on loopback.
			if dialled == own || dialled.Addr().IsLoopback() && !own.Addr().IsLoopback() && dialled.Port() == own.Port() {
				return true
			}
		}
	}
	return false
}
