package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/schema"
)

// A shard records how its leaders' builds store their values, and a replica whose build would misread those parks.
// Package schema has the rule. This file sees to it that the record comes first:
//
//  1. A leader evaluates nothing until the shard has recorded all of its build's schema.
//  2. A build that one shard refuses adds nothing to another's record, or that shard would refuse the right build.
//  3. A blank shard refuses no build, and each leader's schema replaces the last. The first key settles the record.

// schemaFit is how this node's build stands with a shard's record.
type schemaFit struct {
	// misread says how the build would misread the shard, if it would.
	misread string
	// foreseen says how it would misread a blank shard, once the build on record had stored a key there.
	foreseen string
	// unrecorded is set if the record lacks some of the build's schema.
	unrecorded bool
	// barred is the problem with which the replica has parked for another shard's sake, if it has.
	barred string
}

// misreaders holds, by machine, the replicas that this node's build has been found to misread.
type misreaders map[string][]*Replica

// of returns a replica of the machine that is still misread, or nil.
func (ms misreaders) of(machine string) *Replica {
	for list := ms[machine]; len(list) > 0; list = ms[machine] {
		if r := list[0]; r.schema.misread != "" && !r.life.removed() {
			return r
		}
		list[0], ms[machine] = nil, list[1:]
	}
	return nil
}

// judgeBuild says why this node's build cannot run the shard as it now is, or returns "" if it can.
func (r *Replica) judgeBuild() string {
	listed := r.schema.misread != ""
	r.schema.misread, r.schema.foreseen, r.schema.unrecorded = "", "", false
	if problem := r.env.cannotRun(&r.meta); problem != "" {
		return problem
	}
	name := r.meta.Space.Machine
	build := r.env.Machines[name].Schema()
	err := r.meta.Schema.Check(build)
	if err == nil || r.meta.Blank {
		r.schema.unrecorded = !r.meta.HasRecorded(build)
		if err != nil {
			r.schema.foreseen = whyRefused(name, build, err)
		}
		return ""
	}
	r.debug(event.BuildRefused)
	r.schema.misread = whyRefused(name, build, err)
	if r.env.misreaders == nil {
		r.env.misreaders = misreaders{}
	}
	if !listed {
		r.env.misreaders[name] = append(r.env.misreaders[name], r)
	}
	return r.schema.misread
}

func whyRefused(machine string, build *pb.Schema, cause error) string {
	return "this node's build is " + schema.Refusal(machine, build, cause)
}

// awaitsSchema reports whether this replica, as leader, must have its schema recorded before it evaluates.
func (r *Replica) awaitsSchema() bool { return r.schema.unrecorded && r.meta.RunsOnce() }

// recordSchema has a leader propose its schema if the shard lacks some of it. It parks any such replica instead, for
// as long as another shard refuses the build.
func (r *Replica) recordSchema() {
	if !r.awaitsSchema() && r.schema.barred == "" {
		return
	}
	other := r.env.misreaders.of(r.meta.Space.Machine)
	switch {
	case other == nil && r.schema.barred != "":
		if r.life.problem == r.schema.barred {
			r.resume()
		}
		r.schema.barred = ""
	case r.life.parked() || !r.awaitsSchema():
	case other != nil:
		r.schema.barred = fmt.Sprintf("as shard %d shows, %s", other.group, other.schema.misread)
		r.park(r.schema.barred)
	case r.seen.Established && r.meta.CanRecordSchema():
		build := r.env.Machines[r.meta.Space.Machine].Schema()
		if r.proposeStructural(&pb.Structural{Change: &pb.Structural_Schema{Schema: build}}) != 0 {
			r.debug(event.SchemaProposed)
		}
	}
}
