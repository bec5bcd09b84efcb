package kubernetes

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"
)

// serveService gives the clients' Service an address, where each connection goes to one of the ready pods, at random.
func (c *cluster) serveService() {
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	for _, port := range c.client.Spec.Ports {
		listener := must(net.Listen("tcp", netip.AddrPortFrom(c.gateway, uint16(port.Port)).String()))(c.t)
		context.AfterFunc(ctx, func() { listener.Close() })
		serving.Go(func() {
			for {
				caller, err := listener.Accept()
				if err != nil {
					return
				}
				serving.Go(func() { c.relay(ctx, caller, uint16(c.port(port.TargetPort))) })
			}
		})
	}
	c.t.Cleanup(func() {
		stop()
		serving.Wait()
	})
	names := c.serviceNames()
	c.dns.set(names[len(names)-1], c.gateway)
}

func (c *cluster) relay(ctx context.Context, caller net.Conn, port uint16) {
	defer caller.Close()
	ready := c.readyPods()
	if len(ready) == 0 {
		return
	}
	pod, err := net.DialTimeout("tcp", netip.AddrPortFrom(ready[rand.N(len(ready))].address, port).String(), 5*time.Second)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { pod.Close() })()
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.Copy(pod, caller)
		pod.Close()
	})
	_, _ = io.Copy(caller, pod)
	caller.Close()
	copying.Wait()
}
