package kubernetes

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"
)

// pod is one life of a pod, which keeps only its name and its volume for the next.
type pod struct {
	*cluster
	name, container string
	address         netip.Addr
	// started and ready are the kubelet's verdicts. lapses counts the readiness probes that failed after one had passed.
	started, ready atomic.Bool
	lapses         atomic.Int32
	// said is the latest answer to the readiness probe.
	said       string
	stopProbes func()
}

var errReady = errors.New("ready")

// options returns what the pod's spec asks of its container.
func (c *cluster) options(name string, env []string) []string {
	spec, container := c.pod(), c.container()
	options := []string{
		"--user", fmt.Sprint(*spec.SecurityContext.RunAsUser, ":", *spec.SecurityContext.RunAsGroup),
		"--group-add", fmt.Sprint(*spec.SecurityContext.FSGroup),
		"--memory", fmt.Sprint(container.Resources.Limits.Memory().Value()),
		fmt.Sprint("--read-only=", *container.SecurityContext.ReadOnlyRootFilesystem),
		"--security-opt", fmt.Sprint("no-new-privileges:", !*container.SecurityContext.AllowPrivilegeEscalation),
	}
	for _, capability := range container.SecurityContext.Capabilities.Drop {
		options = append(options, "--cap-drop", string(capability))
	}
	for _, claim := range c.set.Spec.VolumeClaimTemplates {
		options = append(options, "--volume", c.claim(claim.Name+"-"+name)+":"+c.mountOf(claim.Name))
	}
	for _, volume := range spec.Volumes {
		options = append(options, "--volume", c.path(volume.Secret.SecretName)+":"+c.mountOf(volume.Name)+":ro")
	}
	for _, variable := range env {
		options = append(options, "--env", variable)
	}
	return options
}

// create starts a pod, in a zone of its own. Its name does not lead to it until publish is called.
func (c *cluster) create(name string, address netip.Addr) *pod {
	args, env := c.command(name, "zone-of-"+name)
	p := &pod{cluster: c, name: name, address: address, container: c.runContainer(name, address, c.options(name, env), args...)}
	ctx, cancel := context.WithCancel(context.Background())
	var probing sync.WaitGroup
	p.stopProbes = func() {
		cancel()
		probing.Wait()
		p.ready.Store(false)
	}
	c.t.Cleanup(p.stopProbes)
	spec := c.container()
	probing.Go(func() {
		p.probe(ctx, spec.StartupProbe, func(err error, tooOften bool) bool {
			p.started.Store(err == nil)
			return err != nil && p.survives(err, tooOften)
		})
		probing.Go(func() { p.probe(ctx, spec.LivenessProbe, p.survives) })
		p.probe(ctx, spec.ReadinessProbe, p.judgeReadiness)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pods[name] = p
	return p
}

func (p *pod) publish() { p.dns.set(p.hostOf(p.name), p.address) }

func (p *pod) survives(err error, tooOften bool) bool {
	if tooOften {
		p.t.Errorf("the kubelet would kill %s: %v", p.name, err)
	}
	return !tooOften
}

func (p *pod) judgeReadiness(err error, tooOften bool) bool {
	if err != nil && p.ready.Load() {
		p.lapses.Add(1)
	}
	if said := fmt.Sprint(cmp.Or(err, errReady)); said != p.said {
		p.said = said
		p.t.Logf("%s %s: %s", time.Now().Format(time.TimeOnly), p.name, said)
	}
	if err == nil || tooOften {
		p.ready.Store(err == nil)
	}
	return true
}

// probe tells judge of each result, and whether the probe has now failed as often as it may, for as long as judge returns true.
func (p *pod) probe(ctx context.Context, spec *core.Probe, judge func(err error, tooOften bool) bool) {
	// The kubelet shows no certificate, and checks none.
	client := &http.Client{
		Timeout:   time.Duration(spec.TimeoutSeconds) * time.Second,
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	}
	at := netip.AddrPortFrom(p.address, uint16(p.port(spec.HTTPGet.Port)))
	url := fmt.Sprint(strings.ToLower(string(spec.HTTPGet.Scheme)), "://", at, spec.HTTPGet.Path)
	for failures := int32(0); ; {
		_, err := fetch(client, http.MethodGet, url, "")
		failures++
		if err == nil {
			failures = 0
		}
		if ctx.Err() != nil || !judge(err, failures >= spec.FailureThreshold) {
			return
		}
		select {
		case <-time.After(time.Duration(spec.PeriodSeconds) * time.Second):
		case <-ctx.Done():
			return
		}
	}
}

// fetch returns the body of a reply that has the status 200.
func fetch(client *http.Client, method, url, body string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s %s", url, response.Status, text)
	}
	return strings.TrimSpace(string(text)), err
}

// delete takes the pod out of the Service, runs its hook, and then gives it the rest of its grace to stop.
func (p *pod) delete() {
	p.stopProbes()
	hook := p.manifest.container().Lifecycle.PreStop.Sleep.Seconds
	time.Sleep(time.Duration(hook) * time.Second)
	p.docker("stop", "-t", fmt.Sprint(*p.pod().TerminationGracePeriodSeconds-hook), p.container)
	p.dns.set(p.hostOf(p.name), netip.Addr{})
	if code := p.docker("wait", p.container); code != "0" {
		p.t.Errorf("%s exited with status %s", p.name, code)
	}
}

// shardctl is `kubectl exec POD -- shardctl`.
func (p *pod) shardctl(args ...string) string {
	p.t.Helper()
	return p.docker(append([]string{"exec", p.container, "shardctl", "--timeout", patience.String()}, args...)...)
}
