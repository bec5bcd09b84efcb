package node

import (
	"context"
	"net"
	"time"

	"github.com/shardd/shardd/internal/ops/web"
)

// startHTTP serves the node's routes at Config.HTTP, if that is set.
func (n *Node) startHTTP(ctx context.Context) {
	hosts := append([]string{n.config.Name}, n.config.HTTPHosts...)
	for _, address := range append([]string{n.config.HTTP, n.config.Listen, n.config.Advertise}, n.config.Join...) {
		if host, _, _ := net.SplitHostPort(address); host != "" {
			hosts = append(hosts, host)
		}
	}
	handler := web.NewHandler(web.Config{
		Services: n.server.InProcess(), Metrics: n.metricsHandler(), Ready: n.server.Ready,
		Running: n.running, Certs: n.self.Certs, Hosts: hosts, Memory: n.self.Memory,
	})
	web.Share(ctx, handler)
	if n.httpPort != nil {
		n.http = web.Serve(n.httpPort, handler, n.self.Certs, n.self.Logger, n.fail)
		n.self.Logger.Info("serving HTTP", "address", n.httpPort.Addr().String())
	}
}

func (n *Node) stopHTTP(grace time.Duration) {
	if n.http != nil {
		n.http.Stop(grace)
	}
}

// HTTPAddress returns the address at which the node serves HTTP, or "" if it does not.
func (n *Node) HTTPAddress() string {
	if n.httpPort == nil {
		return ""
	}
	return n.httpPort.Addr().String()
}
