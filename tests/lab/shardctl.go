//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// exitCode is one of shardctl's.
type exitCode int

const (
	done       exitCode = 0
	notApplied exitCode = 1
	unknown    exitCode = 3
	declined   exitCode = 4
)

// outcome is how one run of shardctl went.
type outcome struct {
	line           string
	code           exitCode
	stdout, stderr string
}

func (l *lab) shardctl(args ...string) *exec.Cmd {
	cmd := tool(l.ctx, "shardctl", args...)
	cmd.Env = append(cmd.Env, "SHARDCTL_ENDPOINTS="+l.ports.endpoints(), fmt.Sprint("SHARDCTL_TIMEOUT=", patience))
	return cmd
}

// quietly runs shardctl. It never ends the step, so any goroutine may call it.
func (l *lab) quietly(format string, args ...any) outcome {
	line := fmt.Sprintf(format, args...)
	cmd := l.shardctl(strings.Fields(line)...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return outcome{line, exitCode(cmd.ProcessState.ExitCode()), stdout.String(), stderr.String()}
}

// show runs shardctl, and prints what a reader would see.
func (l *lab) show(format string, args ...any) outcome {
	o := l.quietly(format, args...)
	fmt.Printf("$ shardctl %s\n%s%s", o.line, o.stdout, o.stderr)
	return o
}

// do shows a command that must succeed, and returns its output.
func (l *lab) do(format string, args ...any) string {
	o := l.show(format, args...)
	must(o.err())
	return strings.TrimSpace(o.stdout)
}

func (o outcome) err() error {
	if o.code == done {
		return nil
	}
	return fmt.Errorf("shardctl %s exited %d: %s", o.line, o.code, o.stderr)
}

// eventually shows a command once it has printed want.
func (l *lab) eventually(want, format string, args ...any) {
	must(poll(l.ctx, want, func() error {
		o := l.quietly(format, args...)
		if o.code != done || strings.TrimSpace(o.stdout) != want {
			return fmt.Errorf("shardctl %s printed %q", o.line, o.stdout+o.stderr)
		}
		fmt.Printf("$ shardctl %s\n%s", o.line, o.stdout)
		return nil
	}))
}

// awaitRows returns the rows that a command prints, once they are as wanted.
func awaitRows[Row any](l *lab, what, line string, wanted func([]Row) bool) (rows []Row) {
	must(poll(l.ctx, what, func() error {
		o := l.quietly("%s -o json --timeout 5s", line)
		rows = nil
		if json.Unmarshal([]byte(o.stdout), &rows) != nil || len(rows) == 0 || !wanted(rows) {
			return fmt.Errorf("shardctl %s printed %s", o.line, o.stdout+o.stderr)
		}
		return nil
	}))
	return rows
}

type replica struct {
	Node, Role                  string
	Term, Last, Commit, Applied uint64
}

type entry struct {
	Index, Term uint64
	Committed   bool
	Summary     string
}

// awaitReplica returns a node's own account of its replica, once that is as wanted.
func (l *lab) awaitReplica(node, what string, wanted func(replica) bool) replica {
	return awaitRows(l, what, "replicas "+l.shard+" --node "+node, func(r []replica) bool { return wanted(r[0]) })[0]
}

func (l *lab) log(node string) []entry {
	return awaitRows(l, "the log", "log "+l.shard+" --node "+node, func([]entry) bool { return true })
}

// settled returns the leader, once the others follow it in its term and all have applied its log.
func (l *lab) settled() (leader replica) {
	awaitRows(l, "the replicas to agree", "replicas "+l.shard, func(all []replica) bool {
		i := slices.IndexFunc(all, func(r replica) bool { return r.Role == "leader" })
		if i < 0 || len(all) != len(nodes) {
			return false
		}
		leader = all[i]
		return !slices.ContainsFunc(all, func(r replica) bool {
			return r != leader && r.Role != "follower" || r.Term != leader.Term || r.Applied != leader.Last
		})
	})
	return leader
}

// found makes a new cluster like dev's, and leaves that one as it is. With the balancer off,
// leadership moves only by election.
func (l *lab) found() {
	type shard struct {
		ID    uint64
		Space string
	}
	l.do("init --nodes %d", len(nodes))
	l.do("balancer off")
	spaces := l.quietly("space list -o json")
	must(spaces.err())
	if strings.TrimSpace(spaces.stdout) == "[]" {
		l.do("space create kv")
		l.do("space create lock --machine lock")
	}
	l.shard = fmt.Sprint(awaitRows(l, "the space kv", "shards kv", func([]shard) bool { return true })[0].ID)
}

func others(node string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(n string) bool { return n == node })
}
