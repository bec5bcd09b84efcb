//go:build unix

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// dockerTimeout bounds one command, of which building the image is the slowest.
const dockerTimeout = 5 * time.Minute

// compose is the cluster of deploy/compose.yml, with the relay of deploy/lab.yml. Its image and all
// that it starts are named after a random project, so it touches nothing else that Docker has.
type compose struct {
	ports   ports
	project string
	// command runs Compose. It is nil until the image is built.
	command []string
	timeout time.Duration
	faults  faults
	down    map[string]bool
}

func newCompose(p ports) *compose {
	project := "shardd-lab-" + strings.ToLower(rand.Text()[:8])
	return &compose{ports: p, project: project, timeout: time.Second, faults: faults{}, down: map[string]bool{}}
}

func (c *compose) open(ctx context.Context) error {
	command := []string{"docker", "compose"}
	if _, err := c.run(ctx, "docker", "compose", "version"); err != nil {
		command = []string{"docker-compose"}
		if _, err := exec.LookPath(command[0]); err != nil {
			return errors.New("found neither 'docker compose' nor docker-compose: 'make lab-dev' needs no Docker")
		}
	}
	fmt.Println("Starting the Compose project", c.project)
	if _, err := c.run(ctx, "docker", "build", "--force-rm", "-f", "deploy/Dockerfile", "-t", c.project, "dist/lab"); err != nil {
		return err
	}
	c.command = append(command, "-p", c.project, "-f", "deploy/compose.yml", "-f", "deploy/lab.yml")
	if _, err := c.compose(ctx, "up", "-d"); err != nil {
		return err
	}
	return poll(ctx, "the relay", func() error { return c.tellRelay(ctx) })
}

func (c *compose) obey(ctx context.Context, line string) error {
	o, err := parseOrder(line)
	switch {
	case err != nil || o.verb == "":
		return err
	case o.verb == "timeout":
		return c.retime(ctx, o.time)
	case o.verb == "kill" || o.verb == "start":
		return c.setDown(ctx, o.verb == "kill", o.nodes)
	}
	for _, name := range o.nodes {
		switch f := c.faults[name]; o.verb {
		case "isolate":
			c.faults[name] = fault{Isolated: true, Delay: f.Delay}
		case "delay":
			c.faults[name] = fault{Isolated: f.Isolated, Delay: o.time}
		case "heal":
			delete(c.faults, name)
		}
	}
	return c.tellRelay(ctx)
}

// setDown kills or starts those of the named nodes that need it, all at once.
func (c *compose) setDown(ctx context.Context, down bool, names []string) error {
	verb := "start"
	if down {
		verb = "kill"
	}
	var commands errgroup.Group
	for _, name := range names {
		if c.down[name] != down {
			c.down[name] = down
			commands.Go(func() error {
				_, err := c.run(ctx, "docker", verb, c.project+"-"+name)
				return err
			})
		}
	}
	return commands.Wait()
}

// retime makes the nodes' containers anew, on their volumes, and starts those that were up.
func (c *compose) retime(ctx context.Context, timeout time.Duration) error {
	up := slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return c.down[name] })
	c.timeout = timeout
	if err := c.setDown(ctx, true, nodes); err != nil {
		return err
	}
	if _, err := c.compose(ctx, append([]string{"up", "--no-start", "--no-deps"}, nodes...)...); err != nil {
		return err
	}
	return c.setDown(ctx, false, up)
}

func (c *compose) tellRelay(ctx context.Context) error {
	body, err := json.Marshal(c.faults)
	if err == nil {
		_, err = request(ctx, http.MethodPut, "http://"+loopback(c.ports.relay()), bytes.NewReader(body))
	}
	return err
}

func (c *compose) logs(ctx context.Context) string {
	if c.command == nil {
		return ""
	}
	out, _ := c.compose(ctx, "logs", "--no-color", "--tail", "30")
	return out
}

func (c *compose) close(ctx context.Context) error {
	if c.command == nil {
		return nil
	}
	_, down := c.compose(ctx, "down", "--volumes", "--remove-orphans", "--timeout", "0")
	_, remove := c.run(ctx, "docker", "rmi", c.project)
	return errors.Join(down, remove)
}

func (c *compose) compose(ctx context.Context, args ...string) (string, error) {
	return c.run(ctx, slices.Concat(c.command, args)...)
}

// run lets a command finish though ctx ends, or the daemon might make a container after the clean-up.
func (c *compose) run(ctx context.Context, command ...string) (string, error) {
	if err := context.Cause(ctx); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dockerTimeout)
	defer cancel()
	cmd := apart(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "LAB_PROJECT="+c.project, "SHARDD_IMAGE="+c.project, "COMPOSE_HTTP_TIMEOUT=240",
		fmt.Sprint("SHARDD_ELECTION_TIMEOUT=", c.timeout), fmt.Sprint("RELAY_PORT=", c.ports.relay()))
	for i := range nodes {
		cmd.Env = append(cmd.Env, fmt.Sprintf("N%d_PORT=%d", i+1, c.ports.node(i)), fmt.Sprintf("N%d_HTTP_PORT=%d", i+1, c.ports.dashboard(i)))
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, out)
	}
	return string(out), err
}
