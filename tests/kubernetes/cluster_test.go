package kubernetes

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// imageContext is what the Makefile has built.
	imageContext = "../../dist/kubernetes"
	// patience bounds each wait. It is far more than one needs on a busy machine.
	patience = 2 * time.Minute
)

// cluster stands in for Kubernetes. Its image, its network and its containers are named after a random project.
type cluster struct {
	*manifest
	t            *testing.T
	project, dir string
	// gateway is the host's own address on the network, where the DNS and the Service are. latest is the last one given out.
	gateway, latest netip.Addr
	dns             *dns
	started         int

	mu   sync.Mutex
	pods map[string]*pod
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{manifest: readManifest(t), t: t, project: "shardd-kube-" + strings.ToLower(rand.Text()[:8]), dir: t.TempDir(), pods: map[string]*pod{}}
	c.docker("build", "--force-rm", "-f", "../../deploy/Dockerfile", "-t", c.project, imageContext)
	t.Cleanup(func() { c.docker("rmi", c.project) })

	// Docker lets addresses be chosen only in a subnet that was, so it is first asked for one that is free.
	c.docker("network", "create", "--internal", c.project)
	subnet, err := docker("network", "inspect", "--format", "{{(index .IPAM.Config 0).Subnet}}", c.project)
	c.docker("network", "rm", c.project)
	c.gateway = must(netip.ParsePrefix(must(subnet, err)(t)))(t).Addr().Next()
	c.latest = c.gateway
	c.docker("network", "create", "--internal", "--subnet", subnet, "--gateway", c.gateway.String(), c.project)
	t.Cleanup(func() { c.docker("network", "rm", c.project) })

	c.dns = serveDNS(t, c.gateway)
	resolver := fmt.Sprintf("nameserver %s\nsearch %s.%s %[3]s cluster.local\noptions ndots:5\n", c.gateway, namespace, domain)
	check(t, os.WriteFile(c.path("resolv.conf"), []byte(resolver), 0o644))
	c.serveService()
	return c
}

func (c *cluster) path(names ...string) string {
	return filepath.Join(append([]string{c.dir}, names...)...)
}

func (c *cluster) newAddress() netip.Addr {
	c.latest = c.latest.Next()
	return c.latest
}

func run(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	out, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out)), err
}

func docker(args ...string) (string, error) { return run("docker", args...) }

func (c *cluster) docker(args ...string) string {
	c.t.Helper()
	return must(docker(args...))(c.t)
}

// runContainer starts a container on the network, and returns its name. It is removed when the test ends.
func (c *cluster) runContainer(name string, address netip.Addr, options []string, args ...string) string {
	c.started++
	container := fmt.Sprint(c.project, "-", c.started, "-", name)
	c.t.Cleanup(func() {
		if c.t.Failed() {
			log, _ := docker("logs", "--tail", "25", container)
			c.t.Logf("the log of %s ends:\n%s", container, log)
		}
		c.docker("rm", "--force", container)
	})
	command := []string{
		"run", "--detach", "--name", container, "--hostname", name, "--network", c.project, "--ip", address.String(),
		"--volume", c.path("resolv.conf") + ":/etc/resolv.conf:ro",
	}
	c.docker(append(append(append(command, options...), c.project), args...)...)
	return container
}

// makeSecret lays a certificate directory out as the kubelet does a Secret: behind two symbolic links, and owned by root and fsGroup.
func (c *cluster) makeSecret(name, from string) {
	mode, group := os.FileMode(*c.pod().Volumes[0].Secret.DefaultMode), int(*c.pod().SecurityContext.FSGroup)
	check(c.t, os.MkdirAll(c.path(name, "..1"), 0o755))
	check(c.t, os.Symlink("..1", c.path(name, "..data")))
	for _, file := range must(os.ReadDir(from))(c.t) {
		path := c.path(name, "..1", file.Name())
		check(c.t, os.WriteFile(path, must(os.ReadFile(filepath.Join(from, file.Name())))(c.t), mode))
		check(c.t, os.Chown(path, 0, group))
		check(c.t, os.Symlink(filepath.Join("..data", file.Name()), c.path(name, file.Name())))
	}
}

// claim returns a pod's volume, which starts as a new file system does.
func (c *cluster) claim(name string) string {
	path := c.path(name)
	check(c.t, os.MkdirAll(filepath.Join(path, "lost+found"), 0o700))
	check(c.t, os.Chown(path, 0, int(*c.pod().SecurityContext.FSGroup)))
	check(c.t, os.Chmod(path, os.ModeSetgid|0o770))
	return path
}

func (c *cluster) readyPods() (ready []*pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods {
		if p.ready.Load() {
			ready = append(ready, p)
		}
	}
	return ready
}

func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) || c.t.Failed() {
			c.t.Fatalf("it never came true that %s", what)
		}
	}
}
