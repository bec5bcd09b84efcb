//go:build unix

package doc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/testkit/long"
)

// notRun gives the reason for each page or section whose commands no session runs. They are still
// checked against their programs' flags.
var notRun = map[string]string{
	"CONTRIBUTING.md":                              "these run the tests",
	"docs/benchmarks.md":                           "it takes minutes, and bench has a short test of its own",
	"docs/install.md":                              "it needs a published release, and root",
	"docs/kubernetes.md":                           "it needs Kubernetes; make kubernetes plays the same file, with the same certificate",
	"docs/lab.md":                                  "it needs a person at two terminals; make lab takes the same steps",
	"docs/recovery.md#a-lost-majority":             "it needs a lost majority, which internal/ops/cli's recover.txtar stages",
	"docs/runbook.md#with-systemd":                 "it needs root and systemd",
	"docs/runbook.md#upgrading":                    "it needs root and systemd",
	"docs/runbook.md#with-docker":                  "it needs Docker and fixed ports; make lab starts the same Compose file",
	"docs/security.md#certificates-from-elsewhere": "internal/certs runs this block, and tries the certificates",
	"docs/handlers.md#bars":                        "it needs a call that has crashed a node, which tests/processes stages",
	"docs/divergence.md#comparing-the-data":        "it needs replicas that differ, which internal/ops/cli's verify.txtar stages",
}

// A session is a reader's way through some sections, in one terminal.
type session struct {
	name string
	play func(*terminal)
}

func sessions() []session {
	return []session{
		{"dev", func(term *terminal) {
			term.follow("README.md#shardd", 0, "")
			term.follow("README.md#try-it", 0, `(?s)kv +- +m .*kv +m +- .*\nhello\n$`)
			term.run("shardctl space create users && shardctl put users alice here", "")
			term.follow("docs/backup.md#backup-and-restore", 0, "")
			term.run("shardctl get users-monday alice", "^here\n$")
			term.follow("docs/data.md#export", 0, "")
			term.follow("docs/data.md#import", 0, "")
			term.run("shardctl get users-copy alice && shardctl get users-copy logins", "^here\n50\n$")
			term.follow("docs/sdk.md#other-languages", 0, `^1\n$`)
			term.follow("docs/http.md#http-and-the-dashboard", 0, `(?s)"hello".*2\s*$`)
			term.follow("docs/monitoring.md#profiles", 0, `goroutine \d+`)
		}},
		{"own machine", func(term *terminal) {
			term.install()
			term.follow("README.md#your-own-machine", 0, `^50\n\[30,20\]\n$`)
			term.follow("docs/transactions.md#from-other-languages", 0, `^\[25,25\]\n$`)
			term.follow("docs/transactions.md#overdue-and-failed-messages", 0, "^$")
			term.follow("docs/changes.md#the-change-feed", 0, `(?s)bob.*alice.*deposit`)
			term.follow("docs/upgrades.md#versions", 0, `NAME +VERSION +SPACES +SHARDS +BEHIND +NODES\nbank `)
		}},
		{"three hosts", func(term *terminal) {
			const section = "README.md#three-hosts"
			serve := func(host int) {
				own := strings.NewReplacer("n1", fmt.Sprint("n", host), "--listen 10.0.0.1", fmt.Sprint("--listen 10.0.0.", host))
				term.run(own.Replace(term.script(section, 0)), "")
			}
			term.install()
			serve(1)
			serve(2)
			serve(3)
			term.follow(section, 1, "(?m)^50$")
			serve(4)
			term.run("shardctl init --nodes 4", "")
			term.follow(section, 2, "")
			term.run("shardctl call accounts alice balance", "^50\n$")
		}},
		{"tutorial", followTutorial},
		{"certificates", func(term *terminal) {
			term.install()
			const section = "docs/security.md#security"
			term.follow(section, 0, "")
			term.follow(section, 1, "")
			for _, host := range []string{"2", "3"} {
				// The terminal has only one port for HTTP.
				own := strings.NewReplacer("n1", "n"+host, "--listen 10.0.0.1", "--listen 10.0.0."+host, "--http 10.0.0.1:7400", "")
				term.run(own.Replace(term.script(section, 1)), "")
			}
			term.follow(section, 2, "")
			term.follow("docs/http.md#access", 0, `"cluster":`)
			term.follow("docs/security.md#roles-by-space", 0, `orders`)
		}},
	}
}

func TestSessions(t *testing.T) {
	var scripts []block
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			if b.script() != "" {
				scripts = append(scripts, b)
			}
		}
	}
	followed := make([][]block, len(sessions()))
	t.Cleanup(func() {
		if !slices.ContainsFunc(followed, func(blocks []block) bool { return blocks == nil }) {
			checkNoneIsLeftOut(t, scripts, slices.Concat(followed...))
		}
	})
	for i, s := range sessions() {
		t.Run(s.name, func(t *testing.T) {
			if s.name == "tutorial" {
				long.Test(t) // It builds a module several times.
			}
			t.Parallel()
			term := newTerminal(t, scripts)
			s.play(term)
			followed[i] = term.followed
		})
	}
}

func checkNoneIsLeftOut(t *testing.T, scripts, followed []block) {
	t.Helper()
	for _, b := range scripts {
		name, _, _ := strings.Cut(b.section, "#")
		if !slices.Contains(followed, b) && notRun[name] == "" && notRun[b.section] == "" {
			t.Errorf("%s: no session runs this block of %s: add it to one, or to notRun", b.place, b.section)
		}
	}
}
