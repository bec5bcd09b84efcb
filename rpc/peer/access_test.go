package peer

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
)

// startSecure starts a stub with a certificate from the first authority. It trusts them all.
func startSecure(t *testing.T, id base.NodeID, authorities ...string) *stub {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	self, dir := describe(id, 1), t.TempDir()
	_, err := certs.Issue(dir, authorities[0], certs.Request{
		Identity: certs.Identity{Name: self.Node.GetName(), Role: certs.Node}, Hosts: []string{"127.0.0.1"}, Expires: time.Now().Add(time.Hour),
	})
	check(err)
	var bundle []byte
	for _, authority := range authorities {
		text, err := os.ReadFile(filepath.Join(authority, "ca.crt"))
		check(err)
		bundle = append(bundle, text...)
	}
	check(os.WriteFile(filepath.Join(dir, "ca.crt"), bundle, 0o600))
	self.Certs, err = certs.OpenNode(dir, "127.0.0.1", slog.New(slog.DiscardHandler))
	check(err)
	return startAs(t, self, base.ClusterID{1})
}

func TestFailedHandshakeIsNotADeadProcess(t *testing.T) {
	ours, theirs := t.TempDir(), t.TempDir()
	for _, dir := range []string{ours, theirs} {
		if err := certs.CreateAuthority(dir, time.Now().Add(time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	for words, pair := range map[string][2]*stub{
		`its certificate \"n2\" is foreign`:         {startSecure(t, 1, ours), startSecure(t, 2, theirs, ours)},
		`connection: certificate \"n1\" is foreign`: {startSecure(t, 1, ours, theirs), startSecure(t, 2, theirs)},
		"does not speak TLS":                        {startSecure(t, 1, ours), startStub(t, 2)},
		"needs TLS":                                 {startStub(t, 1), startSecure(t, 2, ours)},
	} {
		a, b := pair[0], pair[1]
		a.peers.Greeted(b.self.Node)
		a.await(t, "it logged: "+words, func() bool { return strings.Contains(a.log.String(), words) })
		// A later failure of each lane shows that the first has been dealt with in full.
		for _, l := range a.peers.peer(2).lanes {
			for range 3 {
				l.stateMu.Lock()
				changed := l.changed
				l.stateMu.Unlock()
				<-changed
			}
		}
		a.Post(func() { a.tell("settled", 2) })
		a.awaitTold(t, "settled 2")
		a.mu.Lock()
		if a.told["refused 2"] > 0 {
			t.Errorf("%s: a live node was taken for dead", words)
		}
		a.mu.Unlock()
		b.stop()
		a.awaitTold(t, "refused 2")
		a.stop()
	}
}
