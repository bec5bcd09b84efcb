//go:build unix

package cli_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/wire/codec"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

const lowFileLimit = 256

// holdIdle opens as many connections as the limit, and sends the same on each.
func holdIdle(t *testing.T, address, greeting string) {
	for range lowFileLimit {
		conn, err := new(net.Dialer).DialContext(patientContext(t), "tcp", address)
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = conn.Write([]byte(greeting)) // The node may have closed it already.
	}
}

// holdStreams opens clients' streams, each on a connection of its own, until one is refused.
func holdStreams(t *testing.T, address string) {
	ctx := patientContext(t)
	for range lowFileLimit {
		conn, err := grpc.NewClient("passthrough:///"+address, codec.DialOptions()...)
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		stream, err := sharddpb.NewDataClient(conn).Stream(ctx)
		if err != nil {
			continue
		}
		_ = stream.Send(&sharddpb.StreamRequest{Parcels: []*sharddpb.Parcel{{Id: 1}}}) // Recv says why it failed.
		if _, err := stream.Recv(); err != nil && strings.Contains(err.Error(), "limit of open files") {
			return
		}
	}
	t.Fatal("no client was turned away")
}

func until(ctx context.Context, t *testing.T, try func() error) {
	t.Helper()
	for err := try(); err != nil; err = try() {
		if ctx.Err() != nil {
			t.Fatal(err)
		}
		time.Sleep(poll)
	}
}

func TestClientsCannotTakeTheFilesThatOthersNeed(t *testing.T) {
	t.Parallel()
	n := planNode(t, "sh", "-c", fmt.Sprintf(`ulimit -n %d; exec shardd "$@"`, lowFileLimit), "sh")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	n.cmd.Stderr = log
	store := kv.NewStore(n.found(t, "kv").client.Space("kv"))
	_, err = store.Put(patientContext(t), "early", nil)
	check(t, err)

	holdStreams(t, n.address)
	holdIdle(t, n.address, "")
	holdIdle(t, n.address, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00")
	holdIdle(t, n.http, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")

	// Storage makes new files, for a client that was in before the others.
	for i := range 40 {
		_, err = store.Put(patientContext(t), fmt.Sprint(i), make([]byte, kv.MaxValueBytes))
		check(t, err)
	}
	peer := planNode(t, "shardd")
	peer.cmd.Args = append(peer.cmd.Args, "--name", "n2", "--join", n.address)
	peer.start(t)
	ctx := patientContext(t)
	until(ctx, t, func() error {
		out, err := n.shardctl(t, "status", "--node", "n1", "-o", "json").CombinedOutput()
		if err != nil || !strings.Contains(string(out), `"live_nodes":2`) {
			return fmt.Errorf("status: %v: %s", err, out)
		}
		return nil
	})
	web := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	until(ctx, t, func() error {
		response, err := web.Get("http://" + n.http + "/healthz")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})

	check(t, n.Signal(syscall.SIGTERM))
	check(t, n.Wait())
	if text, _ := os.ReadFile(log.Name()); !strings.Contains(string(text), "clients are turned away") {
		t.Errorf("the log does not say what happened:\n%s", text)
	}
}
