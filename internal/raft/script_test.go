package raft_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// TestScripts runs the stories in testdata, whose README lists the commands.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		s := &script{}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			first := d.Cmd
			for _, arg := range d.CmdArgs {
				first += " " + arg.String()
			}
			for line := range strings.Lines(first + "\n" + d.Input) {
				s.fail = func(format string, args ...any) {
					d.Fatalf(t, "%s: %s", strings.TrimSpace(line), fmt.Sprintf(format, args...))
				}
				if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					s.run(words[0], words[1:])
					s.settle()
				}
			}
			return s.out.String()
		})
	})
}

type script struct {
	*cluster
	fail func(string, ...any)
	out  strings.Builder

	cuts, holds, traces []filter
	held                []packet
	// paused has a replica's name and then disk, apply, install or stream.
	paused map[[2]string]bool
}

// filter selects messages by their ends, of which * is any, and perhaps by kind.
type filter struct {
	from, to string
	kinds    []string
}

func kindName(k raft.MessageKind) string {
	return strings.Fields("- append append-reply heartbeat heartbeat-reply pre-vote pre-vote-reply vote vote-reply read read-reply timeout-now")[k]
}

// parseFilters takes n1>n2 for one direction or n1-n2 for both, and then kinds.
func parseFilters(args []string) []filter {
	if from, to, ok := strings.Cut(args[0], ">"); ok {
		return []filter{{from, to, args[1:]}}
	}
	a, b, _ := strings.Cut(args[0], "-")
	return []filter{{a, b, args[1:]}, {b, a, args[1:]}}
}

func selects(filters []filter, m raft.Message) bool {
	return slices.ContainsFunc(filters, func(f filter) bool {
		return (f.from == "*" || f.from == name(m.From)) && (f.to == "*" || f.to == name(m.To)) &&
			(len(f.kinds) == 0 || slices.Contains(f.kinds, kindName(m.Kind)))
	})
}

func (s *script) printf(format string, args ...any) { fmt.Fprintf(&s.out, format+"\n", args...) }

func (s *script) number(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		s.fail("%v", err)
	}
	return n
}

func (s *script) members(names ...string) (members []base.Member) {
	for _, word := range names {
		node, id, ok := strings.Cut(strings.TrimPrefix(word, "n"), ".")
		if !ok {
			id = node
		}
		members = append(members, base.Member{Node: base.NodeID(s.number(node)), Replica: base.ReplicaID(s.number(id))})
	}
	return members
}

// named returns all replicas if there are no names.
func (s *script) named(names []string) (replicas []*replica) {
	if len(names) == 0 {
		return s.replicas
	}
	for _, m := range s.members(names...) {
		replicas = append(replicas, s.replica(m))
	}
	return replicas
}

// settings separates the words of the form key=value from the others.
func settings(args []string) (plain []string, values map[string]string) {
	values = map[string]string{}
	for _, arg := range args {
		if key, value, ok := strings.Cut(arg, "="); ok {
			values[key] = value
		} else {
			plain = append(plain, arg)
		}
	}
	return plain, values
}

func (s *script) run(command string, args []string) {
	switch command {
	case "cluster":
		s.found(settings(args))
	case "tick":
		s.tick(s.number(args[0]), args[1:])
	case "status":
		for _, r := range s.named(args) {
			s.status(r)
		}
	case "isolate":
		for _, n := range args {
			s.cuts = append(s.cuts, parseFilters([]string{n + "-*"})...)
		}
	case "cut":
		s.cuts = append(s.cuts, parseFilters(args)...)
	case "hold":
		s.holds = append(s.holds, parseFilters(args)...)
	case "trace":
		s.traces = append(s.traces, parseFilters(args)...)
	case "untrace":
		s.traces = nil
	case "heal":
		s.cuts, s.holds = nil, nil
	case "release", "repeat":
		s.release(args, command == "repeat")
	default:
		s.runOn(s.named(args[:1])[0], command, args[1:])
	}
}

func (s *script) runOn(r *replica, command string, args []string) {
	var err error
	switch command {
	case "campaign":
		r.Campaign()
	case "elect":
		s.elect(r)
	case "step-down":
		r.StepDown()
	case "passive", "active":
		r.SetPassive(command == "passive")
	case "lull":
		dead := s.members(args...)
		r.TryToSleep(func(node base.NodeID) bool {
			return !slices.ContainsFunc(dead, func(m base.Member) bool { return m.Node == node })
		})
	case "wake":
		r.Wake()
	case "transfer":
		err = r.Transfer(s.members(args...)[0])
	case "unreachable":
		r.Unreachable(s.members(args...)[0].Node)
	case "propose":
		for _, data := range args {
			_, err = r.Propose(raft.EntryCommands, []byte(data))
		}
	case "split":
		_, err = r.Propose(raft.EntryStructural, []byte("split"))
	case "config":
		_, err = r.ProposeConfig(s.config(r.Config(), args))
	case "read":
		err = s.read(r)
	case "crash":
		r.crash()
	case "restart":
		s.start(r)
	case "lose-tail":
		r.disk.entries = r.disk.entries[:len(r.disk.entries)-s.number(args[0])]
	case "pause", "resume":
		s.paused[[2]string{name(r.id), args[0]}] = command == "pause"
	case "sync":
		s.sync(r, s.number(args[0]))
	case "truncate":
		r.truncate(r.Status().Applied)
	case "evict":
		r.Evict(s.number(args[0]))
	case "log":
		s.log(r)
	case "progress":
		s.progress(r)
	default:
		s.fail("unknown command")
	}
	if err != nil {
		s.printf("%s refuses: %v", name(r.id), err)
	}
}

func (s *script) found(voters []string, values map[string]string) {
	opts := testOptions(1)
	budgets := map[string]*int{
		"append": &opts.MaxAppendBytes, "inflight": &opts.MaxInflightBytes,
		"uncommitted": &opts.MaxUncommittedBytes, "backlog": &opts.MaxBacklogBytes,
	}
	for key, budget := range budgets {
		if value, ok := values[key]; ok {
			*budget = s.number(value)
		}
	}
	s.cuts, s.holds, s.traces, s.held, s.paused = nil, nil, nil, nil, map[[2]string]bool{}
	s.cluster = newCluster(opts, s.members(voters...), func(format string, args ...any) { s.fail(format, args...) })
	if leader, ok := values["leader"]; ok {
		s.elect(s.named([]string{leader})[0])
	}
}

func (s *script) config(now base.Config, args []string) base.Config {
	_, values := settings(args)
	side := func(key string) []base.Member {
		return s.members(strings.FieldsFunc(values[key], func(c rune) bool { return c == ',' })...)
	}
	next := base.Config{Voters: side("voters"), Outgoing: side("outgoing"), Learners: side("learners"), NextReplica: now.NextReplica}
	for _, m := range next.Members() {
		next.NextReplica = max(next.NextReplica, m.Replica+1)
	}
	return next
}

func (s *script) elect(candidate *replica) {
	for _, r := range s.replicas {
		if r.up() {
			r.ForgetLeader()
		}
	}
	candidate.Campaign()
}

func (s *script) tick(n int, names []string) {
	for range n {
		for _, r := range s.named(names) {
			if r.up() {
				r.Tick()
			}
		}
		s.settle()
	}
}

func (s *script) release(args []string, keep bool) {
	limit := len(s.held)
	if last := len(args) - 1; args[last] == "first" {
		args, limit = args[:last], 1
	}
	filters, held := parseFilters(args), s.held
	s.held = nil
	for _, p := range held {
		selected := limit > 0 && selects(filters, p.Message)
		if selected {
			limit--
			s.arrive(p)
		}
		if keep || !selected {
			s.held = append(s.held, p)
		}
	}
}

// settle runs all that is not cut, held or paused, until nothing is left to do. No time passes.
func (s *script) settle() {
	for range settleRounds {
		busy := false
		for _, r := range s.replicas {
			busy = r.up() && s.work(r) || busy
		}
		if !s.transmit() && !busy {
			return
		}
	}
	s.fail("messages never stop")
}

func (s *script) runs(r *replica, part string) bool { return !s.paused[[2]string{name(r.id), part}] }

func (s *script) work(r *replica) bool {
	busy := s.flush(r)
	for _, answer := range r.answers {
		s.printf("%s may read at %d", name(r.id), answer.Index)
	}
	r.answers = nil
	for _, f := range r.fetches {
		s.printf("%s fetches %d..%d for %s", name(r.id), f.From, f.Through, name(f.To))
	}
	return r.fetch() || busy ||
		s.runs(r, "disk") && s.sync(r, len(r.writes)) ||
		s.runs(r, "apply") && s.apply(r, math.MaxInt) ||
		(!r.installing || s.runs(r, "install")) && r.install()
}

func (s *script) transmit() bool {
	network, offers := s.network, s.offers
	s.network, s.offers = nil, nil
	for _, p := range network {
		switch {
		case selects(s.holds, p.Message):
			s.held = append(s.held, p)
		case !selects(s.cuts, p.Message):
			s.arrive(p)
		}
	}
	for _, o := range offers {
		if !s.runs(s.replica(o.to), "stream") {
			s.offers = append(s.offers, o)
		} else if s.stream(o, !selects(s.cuts, raft.Message{From: o.from.id, To: o.to})) {
			s.printf("%s receives a snapshot at %d", name(o.to), o.state.last.Index)
		} else {
			s.printf("%s does not take a snapshot at %d", name(o.to), o.state.last.Index)
		}
	}
	return len(network) > 0 || len(s.offers) < len(offers)
}

func (s *script) arrive(p packet) {
	if selects(s.traces, p.Message) {
		s.printf("%s", describe(p.Message))
	}
	s.deliver(p)
}

func describe(m raft.Message) string {
	text := fmt.Sprintf("%s>%s %s term=%d", name(m.From), name(m.To), kindName(m.Kind), m.Term)
	switch {
	case m.Kind == raft.MsgAppend:
		text += fmt.Sprintf(" after=%d@%d entries=%d commit=%d", m.Log.Index, m.Log.Term, len(m.Entries), m.Commit)
	case m.Kind == raft.MsgAppendReply && m.Refused:
		text += fmt.Sprintf(" refused hint=%d@%d", m.Hint.Index, m.Hint.Term)
	case m.Kind == raft.MsgAppendReply:
		text += fmt.Sprintf(" match=%d", m.Log.Index)
	case m.Refused:
		text += " refused"
	case m.Sleep:
		text += " sleep"
	}
	return text
}

func (s *script) status(r *replica) {
	if !r.up() {
		s.printf("%s down", name(r.id))
		return
	}
	st := r.Status()
	text := fmt.Sprintf("%s %-13s term=%d last=%d commit=%d", name(r.id), st.Role, st.Term, st.Last, st.Commit)
	if st.Applied != st.Commit {
		text += fmt.Sprintf(" applied=%d", st.Applied)
	}
	if r.Asleep() {
		text += " asleep"
	}
	if st.Transferring {
		text += " transferring"
	}
	if c := r.Config(); c.Index > base.InitialIndex {
		text += list("voters", c.Voters) + list("outgoing", c.Outgoing) + list("learners", c.Learners)
	}
	s.printf("%s", text)
}

func list(label string, members []base.Member) (text string) {
	separator := " " + label + "="
	for _, m := range members {
		text, separator = text+separator+name(m), ","
	}
	return text
}

func (s *script) log(r *replica) {
	words := []string{name(r.id) + ":"}
	for _, e := range r.log.entries {
		content := [...]string{"noop", string(e.Data), "config", string(e.Data)}[e.Kind]
		words = append(words, fmt.Sprintf("%d@%d=%s", e.Index, e.Term, content))
	}
	s.printf("%s", strings.Join(words, " "))
}

func (s *script) progress(r *replica) {
	for _, m := range r.Config().Members() {
		if p, ok := r.Progress(m); ok {
			s.printf("%s match=%d active=%t replicating=%t", name(m), p.Match, p.Active, p.Replicating)
		}
	}
	s.printf("floor=%d", r.TruncateTo())
}
