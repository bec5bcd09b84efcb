package kubernetes

import (
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// dnsLag is how long a change takes to show, as it does behind a cache. Until then a new pod's name has its old address, or none.
const dnsLag = 3 * time.Second

// dns is the cluster's name server. It asks no other.
type dns struct {
	mu      sync.Mutex
	changes map[string][]dnsChange
	// missed counts the questions about each name that had no address.
	missed map[string]int
}

type dnsChange struct {
	at time.Time
	// address is the zero value once the name is gone.
	address netip.Addr
}

func serveDNS(t *testing.T, on netip.Addr) *dns {
	d := &dns{changes: map[string][]dnsChange{}, missed: map[string]int{}}
	socket := must(net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(on, 53))))(t)
	var serving sync.WaitGroup
	serving.Go(func() {
		for packet := make([]byte, 1500); ; {
			size, from, err := socket.ReadFromUDP(packet)
			if err != nil {
				return
			}
			if reply, ok := d.answer(packet[:size]); ok {
				_, _ = socket.WriteToUDP(reply, from)
			}
		}
	})
	t.Cleanup(func() {
		socket.Close()
		serving.Wait()
	})
	return d
}

func (d *dns) set(name string, address netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.changes[name] = append(d.changes[name], dnsChange{time.Now(), address})
}

func (d *dns) misses(name string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.missed[name]
}

func (d *dns) lookUp(name string) (address netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, change := range d.changes[name] {
		if time.Since(change.at) >= dnsLag {
			address = change.address
		}
	}
	if !address.IsValid() {
		d.missed[name]++
	}
	return address
}

func (d *dns) answer(packet []byte) ([]byte, bool) {
	var query dnsmessage.Message
	if query.Unpack(packet) != nil || len(query.Questions) != 1 {
		return nil, false
	}
	question := query.Questions[0]
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: query.Questions,
	}
	switch address := d.lookUp(strings.TrimSuffix(question.Name.String(), ".")); {
	case !address.IsValid():
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	packed, err := reply.Pack()
	return packed, err == nil
}
