package arch

import (
	"slices"
	"testing"
)

const (
	pebble     = "github.com/cockroachdb/pebble/v2"
	memberlist = "github.com/hashicorp/memberlist"
)

func TestImportsRunOneWay(t *testing.T) {
	// No package links one that comes before it here.
	layers := []string{".", "./node", "./internal/host", "./group", "./internal/apply", "./internal/raft", "./internal/base"}
	packages := list(t, layers...)
	for i, lower := range layers {
		for _, higher := range layers[:i] {
			if links(packages[lower], higher) {
				t.Errorf("%s links %s, which is above it", lower, higher)
			}
		}
	}
}

func TestProductLinksNoTestRig(t *testing.T) {
	for name, p := range list(t, "./cmd/...", "./node", "./client") {
		for _, dep := range p.Deps {
			if path := short(dep); within(path, "./tests") || within(path, "./internal/testkit") || within(path, "./internal/sim") {
				t.Errorf("%s links %s", name, path)
			}
		}
	}
}

func TestPackagesKeepToTheirSide(t *testing.T) {
	above := []string{"./node", "./rpc", "./rpc/peer", "./internal/host", "./internal/ops/cli", "./client", memberlist}
	engine := []string{"./node", "./rpc", "./rpc/peer", "./internal/host", "./group", "./shardctl", pebble, memberlist}
	rules := []struct {
		packages, mustNotLink []string
		because               string
	}{
		{[]string{"./client", "./internal/route", "./machine", "./machine/kv", "./machine/lock", "./proto"}, engine, "a client program links no part of a server"},
		{[]string{"./machine", "./machine/kv", "./machine/lock"}, []string{"./client"}, "a machine works through any Caller"},
		{[]string{"./internal/raft"}, append([]string{"./machine", "./proto", pebble}, above...), "the core knows neither storage nor the network"},
		{[]string{"./logdb", "./snapshot", "./internal/storage/statedb", "./internal/storage/disk"}, append([]string{"./group", "./shardctl"}, above...), "storage makes no decisions"},
		{[]string{"./group", "./shardctl", "./internal/apply", "./internal/job"}, above, "the host drives them, not they the host"},
		{[]string{"./internal/host"}, []string{"./rpc", "./rpc/peer", "./client", memberlist}, "a simulator drives the host with no network"},
	}
	packages := list(t, "./...")
	for _, rule := range rules {
		for _, name := range rule.packages {
			p, ok := packages[name]
			if !ok {
				t.Errorf("there is no package %s", name)
			}
			for _, other := range rule.mustNotLink {
				if links(p, other) {
					t.Errorf("%s links %s, but %s", name, other, rule.because)
				}
			}
		}
	}
}

func TestBuiltInMachinesAndExamplesUseOnlyTheOfferedAPI(t *testing.T) {
	for name, p := range list(t, "./machine/kv", "./machine/lock", "./examples/...") {
		for _, path := range p.Imports {
			if within(path, module) && !isOffered(short(path)) && !within(short(path), "./examples") {
				t.Errorf("%s imports %s, which programs outside the project cannot use", name, short(path))
			}
		}
	}
}

// links reports whether p imports the package, directly or not.
func links(p listed, name string) bool {
	return slices.ContainsFunc(p.Deps, func(dep string) bool { return short(dep) == name })
}
