package processes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/long"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/internal/testkit/proctest/hazard"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// hazardRig is three supervised nodes, and a space of one shard whose handlers do harm.
type hazardRig struct {
	*rig
	space *client.Space
}

func newHazardRig(t *testing.T) hazardRig {
	t.Helper()
	r := startRigWith(t, hazardd, proctest.Options{Nodes: 3, ElectionTimeout: 300 * time.Millisecond, Supervised: true})
	r.finish(r.admin.SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{On: new(false)}))
	return hazardRig{r, r.createSpace(&sharddpb.CreateSpaceRequest{Name: "s", Machine: hazard.Machine.Name()})}
}

// survive runs a step under a supervisor and beside innocent callers, whose calls must each count once. It returns
// how many nodes died, once the cluster is whole again.
func (r hazardRig) survive(step func()) int {
	r.t.Helper()
	deaths, err := r.Supervise(r.ctx, func() {
		going, stop := context.WithCancel(r.ctx)
		var callers sync.WaitGroup
		defer callers.Wait()
		defer stop()
		for i := range 3 {
			callers.Go(func() { r.count(going, fmt.Sprint("innocent", i)) })
		}
		step()
		r.await("the cluster to be whole", func() error {
			status, err := r.admin.Status(r.ctx)
			if err == nil && (!status.GetFull() || status.GetLiveNodes() != 3) {
				err = fmt.Errorf("the problems are %q", status.GetProblems())
			}
			return err
		})
	})
	r.must(err)
	return deaths
}

func (r hazardRig) count(going context.Context, key string) {
	for last := 0; going.Err() == nil; time.Sleep(5 * time.Millisecond) {
		got, err := hazard.Add.Call(r.ctx, r.space, key, "")
		if err != nil || last != 0 && got != last+1 {
			r.t.Errorf("after %d, an innocent call on %q gave %d, %v", last, key, got, err)
			return
		}
		last = got
	}
}

func (r hazardRig) wantBarred(_ int, err error) {
	r.t.Helper()
	if !errors.Is(err, client.ErrNotApplied) || !strings.Contains(err.Error(), "is barred on this key") {
		r.t.Fatalf("the call ended with %v", err)
	}
}

// bar returns the bar of a key, once the controller has recorded it.
func (r hazardRig) bar(key, operation, cause string) (found *sharddpb.Bar) {
	r.t.Helper()
	r.await("the bar of "+key, func() error {
		bars, err := r.admin.Bars(r.ctx)
		i := slices.IndexFunc(bars, func(b *sharddpb.Bar) bool { return string(b.GetKey()) == key && b.GetId() != 0 })
		if i < 0 {
			return errors.Join(err, fmt.Errorf("the bars are %v", bars))
		}
		found = bars[i]
		return nil
	})
	lapses := found.GetUntil() != 0
	if found.GetOperation() != operation || found.GetCause() != cause || found.GetNode() == "" || lapses != (cause == "suspected") {
		r.t.Fatalf("the bar is %v, want one of %s for a %s", found, operation, cause)
	}
	return found
}

// mend restarts the nodes with another build, whose handlers do no harm.
func (r hazardRig) mend() {
	r.t.Helper()
	program, err := os.ReadFile(r.Nodes[0].Binary)
	r.must(err)
	mended := r.t.TempDir() + "/hazardd" + hazard.MendedSuffix
	r.must(os.WriteFile(mended, append(program, 0), 0o700))
	r.KillAll()
	for _, n := range r.Nodes {
		n.Binary = mended
	}
	r.must(r.Restore(r.ctx))
	r.must(r.Settle(r.ctx))
}

func TestCallsThatEndTheirProcessAreBarred(t *testing.T) {
	long.Test(t)
	t.Parallel()
	r := newHazardRig(t)
	for harm, cause := range map[hazard.Harm]string{hazard.Overflow: "crash", hazard.Exit: "suspected", hazard.Hog: "suspected"} {
		key := "bad " + string(harm)
		command := r.survive(func() {
			r.wantBarred(hazard.Add.Call(r.ctx, r.space, key, harm, machine.IdempotencyKey("once")))
			r.bar(key, "add", cause)
		})
		query := r.survive(func() {
			r.wantBarred(hazard.Get.Call(r.ctx, r.space, key+"?", harm, machine.Read(machine.Stale)))
			r.bar(key+"?", "get", cause)
		})
		t.Logf("%s: the command ended %d processes, and the query %d", harm, command, query)
	}

	r.survive(func() {
		_, err := hazard.Fuse.Call(r.ctx, r.space, "timed", hazard.Exit)
		r.must(err)
		if bar := r.bar("timed", "bang", "suspected"); !bar.GetTimer() {
			t.Errorf("the bar is %v, want a timer's", bar)
		}
	})
	r.survive(func() {
		_, err := hazard.Add.Call(r.ctx, r.space, "bad row", "")
		r.must(err)
		var rows []string
		for row, err := range hazard.Get.Scan(r.ctx, r.space, machine.Keys{End: "j"}, hazard.Overflow) {
			rows = append(rows, fmt.Sprint(row.Key, " ", err))
		}
		if len(rows) != 4 || !strings.Contains(rows[0], "is barred") || rows[3] != "innocent2 <nil>" {
			t.Errorf("the scan gave %q", rows)
		}
	})
	r.survive(func() {
		// The node's own router carries this call, and the caller tries again as one in another language would.
		conn, err := grpc.NewClient(r.Nodes[0].Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		r.must(err)
		defer conn.Close()
		call := &sharddpb.CallRequest{Space: "s", Key: []byte("unary"), Operation: "add", Argument: &sharddpb.CallRequest_Json{Json: `"exit"`}}
		r.await("the unary call to be barred", func() error {
			if _, err := sharddpb.NewDataClient(conn).Call(r.ctx, call); !strings.Contains(fmt.Sprint(err), "is barred") {
				return fmt.Errorf("it ended with %v", err)
			}
			return nil
		})
	})

	r.operate(r.bar("bad overflow", "add", "crash"))
	r.mend()
	if got, err := hazard.Add.Call(r.ctx, r.space, "bad exit", hazard.Exit, machine.IdempotencyKey("once")); got != 1 || err != nil {
		t.Errorf("under a mended build the barred call gave %d, %v", got, err)
	}
	r.await("the barred timer to fire, and the bars to go", func() error {
		got, err := hazard.Get.Call(r.ctx, r.space, "timed", "")
		if bars, _ := r.admin.Bars(r.ctx); err == nil && (got != 1 || len(bars) > 0) {
			err = fmt.Errorf("the count is %d, and the bars are %v", got, bars)
		}
		return err
	})
}

// operate looks at a bar of "add" as an operator does, and lifts it.
func (r hazardRig) operate(bar *sharddpb.Bar) {
	r.t.Helper()
	program, err := proctest.Shardctl.Build(r.ctx, r.t.TempDir())
	r.must(err)
	shardctl := func(want string, args ...string) {
		r.t.Helper()
		out, err := exec.CommandContext(r.ctx, program, append(args, "--endpoints", r.Endpoints())...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), want) {
			r.t.Fatalf("shardctl %q ended with %v, and lacks %q:\n%s", args, err, want, out)
		}
	}
	shardctl("is barred, since", "status", "--full", "--wait")
	shardctl("the timer waits", "barred")
	shardctl(fmt.Sprintf(`{"id":%d,"space":"s","operation":"add","timer":false,"key":%q`, bar.GetId(), bar.GetKey()), "barred", "-o", "json")
	shardctl("lift bar", "barred", "lift", fmt.Sprint(bar.GetId()))
	r.await("the call to run again", func() error {
		_, err := hazard.Add.Call(r.ctx, r.space, string(bar.GetKey()), "")
		return err
	})
}

func TestCallsThatHangAreBarredWithNoRestart(t *testing.T) {
	long.Test(t)
	t.Parallel()
	r := newHazardRig(t)
	deaths := r.survive(func() {
		for _, key := range []string{"a", "b", "c"} {
			r.wantBarred(hazard.Add.Call(r.ctx, r.space, key, hazard.Block))
			r.bar(key, "add", "hang")
		}
		r.wantBarred(hazard.Get.Call(r.ctx, r.space, "bad", hazard.Loop))
		r.bar("bad", "get", "hang")
	})
	if deaths > 0 {
		t.Errorf("%d nodes died", deaths)
	}
}

func TestFSMQueryIsBarredAndItsCommandParksTheReplicas(t *testing.T) {
	t.Parallel()
	r := newHazardRig(t)
	fsm := r.createSpace(&sharddpb.CreateSpaceRequest{Name: "fsm", Machine: hazard.FSM.Machine.Name()})
	shard := r.shard("fsm", "k").GetId()
	r.survive(func() {
		r.wantBarred(hazard.FSM.Query.Call(r.ctx, fsm, "q", hazard.Overflow))
		r.bar("q", "query", "crash")
	})
	_, err := r.Supervise(r.ctx, func() {
		calling, stop := context.WithCancel(r.ctx)
		var caller sync.WaitGroup
		defer caller.Wait()
		defer stop()
		caller.Go(func() { _, _ = hazard.FSM.Apply.Call(calling, fsm, "k", hazard.Exit) })
		r.await("every replica to park and name the entry", func() error {
			replicas, err := r.admin.Replicas(r.ctx, shard)
			for _, replica := range replicas {
				if !strings.Contains(replica.GetProblem(), `holds operation apply on key "k"`) {
					return fmt.Errorf("one is %v", replica)
				}
			}
			return err
		})
		_, err := hazard.Add.Call(r.ctx, r.space, "other", "")
		r.must(err)
	})
	r.must(err)
	r.mend()
	_, err = hazard.FSM.Apply.Call(r.ctx, fsm, "k", "")
	r.must(err)
}
