package processes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/testkit/otlptest"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/tests/chaos/books"
)

const (
	callersSpan  = "00000000000000aa"
	callersState = "vendor=kept"
	// private is in every key, and so in the arguments and values that name one.
	private = "private-"
)

// tracedRig is a cluster whose nodes export to a collector. Its first node serves HTTP.
type tracedRig struct {
	*rig
	collector *otlptest.Collector
	web       string
	// traces has the IDs of those that the collector may hear of.
	traces []string
}

func startTraced(t *testing.T) *tracedRig {
	r := &tracedRig{collector: otlptest.Start(t)}
	const hour = "3600000"
	for name, value := range map[string]string{
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": r.collector.URL + "/v1/traces", "OTEL_SERVICE_NAME": "ledger", "OTEL_BSP_SCHEDULE_DELAY": "10",
		"OTEL_EXPORTER_OTLP_TIMEOUT": hour, "OTEL_BSP_EXPORT_TIMEOUT": hour,
	} {
		t.Setenv(name, value)
	}
	r.rig = startRig(t, faultd, 3, time.Second)
	r.finish(r.admin.SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{On: new(false)}))
	port, err := ports.Reserve(1)
	r.must(err)
	t.Cleanup(port.Release)
	r.web = port.Address(0)
	r.must(r.Nodes[0].Terminate(r.ctx))
	r.Nodes[0].Args = []string{"--http", r.web}
	r.must(r.Nodes[0].Start(r.ctx))
	r.must(r.Settle(r.ctx))
	r.createSpace(&sharddpb.CreateSpaceRequest{Name: "bank", Machine: "bank"})
	r.createSpace(&sharddpb.CreateSpaceRequest{Name: "east", Machine: "books"})
	r.createSpace(&sharddpb.CreateSpaceRequest{Name: "west", Machine: "books"})
	return r
}

// begin returns the traceparent of a new trace, which is the one that wantPath looks at.
func (r *tracedRig) begin() string {
	r.traces = append(r.traces, fmt.Sprintf("%032x", len(r.traces)+1))
	return "00-" + r.traces[len(r.traces)-1] + "-" + callersSpan + "-01"
}

func (r *tracedRig) beginInGo() context.Context {
	return client.WithTrace(r.ctx, r.begin(), callersState)
}

// wantPath waits for spans with those names, each a child of the one before and the first of the caller's. It returns the
// last. A call that is retried has several spans of one name, so every branch is tried.
func (r *tracedRig) wantPath(names ...string) (last otlptest.Span) {
	r.t.Helper()
	r.await("the spans "+strings.Join(names, " > "), func() error {
		spans := slices.DeleteFunc(r.collector.Spans(), func(s otlptest.Span) bool { return s.Trace != r.traces[len(r.traces)-1] })
		parents := []string{callersSpan}
		for _, name := range names {
			var children []string
			for _, s := range spans {
				if s.GetName() == name && slices.Contains(parents, s.Parent) {
					children, last = append(children, s.ID), s
				}
			}
			if len(children) == 0 {
				return fmt.Errorf("there is no %q among %v", name, spans)
			}
			parents = children
		}
		return nil
	})
	if last.GetTraceState() != callersState {
		r.t.Errorf("%v has lost its tracestate", last)
	}
	return last
}

// wantStages is wantPath for a command or a message, and returns its handler's span.
func (r *tracedRig) wantStages(path ...string) otlptest.Span {
	r.t.Helper()
	stage := func(name string) otlptest.Span { return r.wantPath(append(slices.Clone(path), name)...) }
	queue, handler, commit := stage("queue"), stage("handler"), stage("commit")
	retried := queue.Parent != handler.Parent || handler.Parent != commit.Parent
	if !retried && (queue.GetStartTimeUnixNano() > handler.GetStartTimeUnixNano() || handler.GetEndTimeUnixNano() > commit.GetEndTimeUnixNano()) {
		r.t.Errorf("the stages are out of order: %v, %v, %v", queue, handler, commit)
	}
	return handler
}

func (r *tracedRig) post(path, body string, traceparents ...string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.ctx, http.MethodPost, "http://"+r.web+path+"timeout=2m", strings.NewReader(body))
	r.must(err)
	request.Header = http.Header{"Traceparent": traceparents, "Tracestate": {callersState}}
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	if reply, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		r.t.Fatalf("%s answers %s: %s %v", path, response.Status, reply, err)
	}
}

func TestTraces(t *testing.T) {
	r := startTraced(t)
	accounts, east := r.Client.Space("bank"), r.Client.Space("east")
	const depositPath = "/v1/spaces/bank/call/deposit?key=" + private + "alice&"
	payment := func(from string) books.Payment {
		return books.Payment{From: books.Name{Space: "east", Key: from}, To: books.Name{Space: "west", Key: private + "bob"}, Amount: 1}
	}
	step := func(name string, check func()) {
		t.Run(name, func(sub *testing.T) {
			r.t = sub
			defer func() { r.t = t }()
			check()
		})
	}

	// A later step finds that these have left no span.
	step("a malformed or unsampled context fails no call", func() {
		const ids = "-ffffffffffffffffffffffffffffffff-" + callersSpan
		r.post(depositPath, "1", "00"+ids+"-01", "00"+ids+"-01")
		for _, parent := range []string{"", "nonsense", "ff" + ids + "-01", "00" + strings.ToUpper(ids) + "-01", "00" + ids + "-00"} {
			r.post(depositPath, "1", parent)
			_, err := bank.Deposit.Call(client.WithTrace(r.ctx, parent, callersState), accounts, private+"alice", 1)
			r.must(err)
		}
	})
	step("from Go", func() {
		ctx := r.beginInGo()
		_, err := bank.Deposit.Call(ctx, accounts, private+"alice", 5)
		r.must(err)
		r.wantStages("command deposit")
		text := r.wantPath("command deposit").Text
		if text["shardd.space"] != "bank" || text["service.name"] != "ledger" || r.Node(text["service.instance.id"]) == nil {
			r.t.Errorf("the span has %v", text)
		}
		_, err = bank.Balance.Call(ctx, accounts, private+"alice", struct{}{})
		r.must(err)
		r.wantPath("query balance", "handler")
		for _, err := range accounts.Scan(ctx, machine.ScanRequest{}) {
			r.must(err)
		}
		r.wantPath("scan (keys)")
	})
	step("a handler's error", func() {
		if _, err := bank.Deposit.Call(r.beginInGo(), accounts, private+"alice", -1000); !errors.Is(err, bank.ErrFunds) {
			r.t.Fatalf("got %v", err)
		}
		if s := r.wantStages("command deposit"); s.GetStatus().GetCode() != tracepb.Status_STATUS_CODE_ERROR || s.Text["error.type"] != bank.ErrFunds.Error() {
			r.t.Errorf("the handler's span is %v", s)
		}
	})
	step("from gRPC", func() {
		conn, err := grpc.NewClient("passthrough:///"+r.Nodes[1].Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		r.must(err)
		defer conn.Close()
		ctx := metadata.AppendToOutgoingContext(r.ctx, "traceparent", r.begin(), "tracestate", callersState)
		_, err = sharddpb.NewDataClient(conn).Call(ctx, &sharddpb.CallRequest{
			Space: "bank", Key: []byte(private + "alice"), Operation: "deposit", Argument: &sharddpb.CallRequest_Json{Json: "1"},
		})
		r.must(err)
		r.wantStages("shardd.v1.Data/Call", "command deposit")
	})
	step("from HTTP", func() {
		r.post(depositPath, "1", r.begin())
		r.wantStages("shardd.v1.Data/Call", "command deposit")
		r.post("/v1/transact?", `[{"space":"bank","key":"`+private+`carol","op":"deposit","arg":1}]`, r.begin())
		r.wantStages("shardd.v1.Data/Transact", "transaction deposit")
		r.wantPath("shardd.v1.Data/Transact", "transaction (commit)")
	})
	step("a delayed message, and the one that its error sends back", func() {
		p := payment(private + "dave")
		p.Delay, p.Bounces = time.Millisecond, true
		_, err := books.Enter.Call(r.beginInGo(), east, p.From.Key, books.Entry{Payment: &p})
		r.must(err)
		r.wantStages("command enter", "handler", "message credit")
		r.wantStages("command enter", "handler", "message credit", "handler", "message refund")
	})
	step("a message from a transaction", func() {
		ctx, p := r.beginInGo(), payment(private+"erin")
		r.must(r.Client.Transact(ctx, func(txn machine.Txn) error {
			if _, err := bank.Deposit.Call(ctx, txn.Space("bank"), private+"alice", 1); err != nil {
				return err
			}
			_, err := books.Enter.Call(ctx, txn.Space("east"), p.From.Key, books.Entry{Payment: &p})
			return err
		}))
		r.wantStages("transaction deposit")
		r.wantPath("transaction (commit)")
		r.wantStages("transaction enter", "handler", "message credit")
	})
	step("nothing else is exported", func() {
		for _, s := range r.collector.Spans() {
			if !slices.Contains(r.traces, s.Trace) {
				r.t.Errorf("no caller asked for %v", s)
			}
		}
		if r.collector.Saw(private) {
			r.t.Error("a span holds a key, an argument or a value")
		}
	})
	// An export outlasts the test, so a write or a node that waited for one would never end.
	step("a collector that hangs holds up no write and no shutdown", func() {
		r.collector.Hang()
		ctx := r.beginInGo()
		var writers errgroup.Group
		for i := range 250 {
			writers.Go(func() (err error) {
				// Together these overfill the node's queue and the SDK's.
				for n := 0; n < 20 && err == nil; n++ {
					_, err = bank.Deposit.Call(ctx, accounts, fmt.Sprint(i), 1)
				}
				return err
			})
		}
		r.must(writers.Wait())
		r.await("an export to hang", func() error {
			if r.collector.Hung() == 0 {
				return errors.New("none has")
			}
			return nil
		})
		r.must(r.Node(r.shard("bank", "0").GetLeader()).Terminate(r.ctx))
	})
}
