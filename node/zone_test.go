package node

import (
	"net"
	"testing"

	"github.com/shardd/shardd/machine/kv"
)

func TestNodesAndClientsDialAddressesThatHaveAZone(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1%lo]:0")
	if err != nil {
		t.Skipf("there is no IPv6 loopback named lo: %v", err)
	}
	probe.Close()
	c := plan(t, 2)
	var addresses []string
	for _, config := range c.configs {
		_, port, _ := net.SplitHostPort(config.Listen)
		addresses = append(addresses, net.JoinHostPort("::1%lo", port))
	}
	for i, address := range addresses {
		c.configs[i].Listen, c.configs[i].Advertise, c.configs[i].Join = address, address, addresses
	}
	c.run()
	must(kv.NewStore(c.dial(1).Space("kv")).Put(c.ctx, "k", []byte("v")))(t)
	c.wantValue(c.store(0), "k", "v")
}
