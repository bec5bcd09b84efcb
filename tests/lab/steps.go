//go:build unix

package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

func (l *lab) findTheLeader() {
	key := l.key("greeting")
	l.do("shards kv")
	l.do("put kv %s hello", key)
	for _, node := range nodes {
		check(l.read(key, node) == "hello", "%s reads what was just written", node)
	}
	leader := l.settled()
	l.do("replicas %s", l.shard)
	fmt.Printf("ok: %s leads in term %d, and the others follow it\n", leader.Node, leader.Term)
}

// read is linearizable. A node refuses that during an election, so it is asked until it answers.
func (l *lab) read(key, node string) (value string) {
	must(poll(l.ctx, "a read", func() error {
		o := l.show("get kv %s --node %s", key, node)
		value = strings.TrimSpace(o.stdout)
		if o.code == notApplied {
			return o.err()
		}
		return nil
	}))
	return value
}

func (l *lab) killTheLeader() {
	key := l.key("count")
	var (
		writer errgroup.Group
		writes int
		pause  time.Duration
	)
	writing, stop := context.WithCancel(l.ctx)
	defer func() {
		stop()
		_ = writer.Wait()
	}()
	old := l.settled()
	writer.Go(func() error {
		for ; writing.Err() == nil; writes++ {
			began := time.Now()
			if err := l.quietly("incr kv %s", key).err(); err != nil {
				return err
			}
			pause = max(pause, time.Since(began))
		}
		return nil
	})
	l.fault("kill %s", old.Node)
	l.do("put kv %s yes", l.key("missed"))
	stop()
	must(writer.Wait())
	fmt.Printf("The slowest of %d increments meanwhile took %v.\n", writes, pause.Round(time.Millisecond))
	survivor := l.awaitReplica(others(old.Node)[0], "a new term", func(r replica) bool { return r.Term > old.Term })
	fmt.Printf("ok: the term rose from %d to %d\n", old.Term, survivor.Term)
	check(l.do("get kv %s", key) == strconv.Itoa(writes), "each of the %d increments was applied once", writes)

	l.fault("start %s", old.Node)
	l.eventually("yes", "get kv %s --node %s --read stale", l.key("missed"), old.Node)
	leader := l.settled()
	assume(leader.Node != old.Node, "%s has won another election", old.Node)
	l.do("replicas %s", l.shard)
	fmt.Printf("ok: %s follows %s in term %d, and has caught up\n", old.Node, leader.Node, leader.Term)
}

func (l *lab) isolateAFollower() {
	older, newer, refused := l.key("old"), l.key("new"), l.key("refused")
	l.do("put kv %s 1", older)
	alone := others(l.settled().Node)[0]
	l.fault("isolate %s", alone)
	l.do("put kv %s 2", newer)
	before := l.awaitReplica(alone, "it to miss its leader", func(r replica) bool { return r.Role == "candidate" })

	write := l.show("put kv %s 3 --node %s --timeout 1s", refused, alone)
	check(write.code == notApplied || write.code == unknown, "%s acknowledges no write", alone)
	read := l.show("get kv %s --node %s --timeout 5s", older, alone)
	assume(read.code != notApplied || strings.Contains(read.stderr, "no leader"), "the read failed for another reason")
	check(read.code == notApplied, "it refuses a linearizable read")
	check(l.do("get kv %s --node %s --read stale", older, alone) == "1", "it serves a stale read of the old key")
	check(l.show("get kv %s --node %s --read stale", newer, alone).code == declined, "it lacks the newest key")
	l.do("replicas %s --node %s", l.shard, alone)
	after := l.awaitReplica(alone, "its term", func(replica) bool { return true })
	check(after.Term == before.Term, "it asks for pre-votes, and stays in term %d", before.Term)

	l.fault("heal")
	l.eventually("2", "get kv %s --node %s --read stale", newer, alone)
}

func (l *lab) isolateTheLeader() {
	lost, kept := l.key("lost"), l.key("kept")
	writesLost := func(e entry) bool { return strings.Contains(e.Summary, strconv.Quote(lost)) }
	old := l.settled()
	l.fault("isolate %s", old.Node)
	write := l.show("put kv %s 1 --node %s --timeout 1s", lost, old.Node)
	check(write.code == notApplied || write.code == unknown, "%s acknowledges no write", old.Node)
	l.do("put kv %s 2", kept)
	l.do("log %s --node %s --limit 4", l.shard, old.Node)
	log := l.log(old.Node)
	i := slices.IndexFunc(log, writesLost)
	assume(i >= 0, "%s stepped down before the write reached it", old.Node)
	tail := log[i]
	check(write.code == unknown, "the client is told that the outcome is unknown")
	cut := l.awaitReplica(old.Node, "it to step down", func(r replica) bool { return r.Role != "leader" })
	check(!tail.Committed && cut.Commit < tail.Index, "the majority went on, while entry %d of term %d stayed uncommitted on %s", tail.Index, tail.Term, old.Node)

	l.fault("heal")
	l.eventually("2", "get kv %s --node %s --read stale", kept, old.Node)
	l.do("log %s --node %s --limit 4", l.shard, old.Node)
	log = l.log(old.Node)
	i = slices.IndexFunc(log, func(e entry) bool { return e.Index == tail.Index })
	assume(i >= 0, "entry %d has been compacted away", tail.Index)
	check(log[i].Term > tail.Term && log[i].Committed, "entry %d is now one of term %d", tail.Index, log[i].Term)
	read := l.show("get kv %s", lost)
	assume(!slices.ContainsFunc(l.log(l.settled().Node), writesLost), "%s passed the write on after it stepped down", old.Node)
	check(read.code == declined, "the erased write never happened")
	l.do("verify kv")
	fmt.Println("ok: all replicas hold the same data")
}

func (l *lab) delayTheLeader() {
	const (
		delay          = 400 * time.Millisecond
		short, fitting = 200 * time.Millisecond, 3 * time.Second
		depositions    = 3
	)
	key, writes := l.key("slow"), 0
	write := func() time.Duration {
		began := time.Now()
		count := l.do("incr kv %s", key)
		writes++
		if count != strconv.Itoa(writes) {
			must(fmt.Errorf("increment %d returned %s", writes, count))
		}
		return time.Since(began)
	}

	l.fault("timeout %v", short)
	for range depositions {
		old := l.settled()
		l.fault("delay %s %v", old.Node, delay)
		write()
		l.fault("heal")
		next := l.settled()
		assume(next.Term > old.Term, "%s has kept its place", old.Node)
		fmt.Printf("ok: %s lost term %d, and %s leads in term %d\n", old.Node, old.Term, next.Node, next.Term)
	}

	l.fault("timeout %v", fitting)
	old := l.settled()
	l.fault("delay %s %v", old.Node, delay)
	quickest := patience
	// A follower's timer runs for up to two election timeouts.
	for began := time.Now(); time.Since(began) < 2*fitting; {
		quickest = min(quickest, write())
	}
	l.fault("heal")
	next := l.settled()
	assume(next.Term == old.Term, "the term rose from %d to %d", old.Term, next.Term)
	fmt.Printf("ok: %s still leads in term %d\n", next.Node, next.Term)
	check(quickest >= 2*delay, "every write took the round trip of %v: the quickest took %v", 2*delay, quickest.Round(time.Millisecond))
}
