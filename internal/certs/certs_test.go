package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	loopback = "127.0.0.1"
	// patience is how long a test waits for anything, on a machine that may be very busy.
	patience = time.Minute
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}

func newAuthority(t *testing.T) string {
	dir := t.TempDir()
	check(t, CreateAuthority(dir, time.Now().AddDate(1, 0, 0)))
	return dir
}

func read(t *testing.T, dir, name string) []byte {
	return must(os.ReadFile(filepath.Join(dir, name)))(t)
}

func write(t *testing.T, dir, name string, parts ...[]byte) {
	check(t, os.WriteFile(filepath.Join(dir, name), bytes.Join(parts, nil), private))
}

// forge makes a certificate directory as Issue does, but lets a test spoil the certificate.
func forge(t *testing.T, ca, name string, role Role, changes ...func(*x509.Certificate)) string {
	template := must(Request{Identity{Name: name, Role: role}, []string{loopback}, time.Now().AddDate(0, 1, 0)}.template())(t)
	for _, change := range changes {
		change(template)
	}
	bundle, authority, err := loadAuthority(ca)
	check(t, err)
	cert, key, err := sign(template, &authority)
	check(t, err)
	dir := t.TempDir()
	write(t, dir, caFile, bundle)
	write(t, dir, certFile, cert)
	write(t, dir, keyFile, key)
	return dir
}

// unchecked loads a directory as another program might, without looking at its own certificate.
func unchecked(t *testing.T, dir string) *Store {
	f := must(readFiles(dir))(t)
	s := &Store{dir: dir, logger: slog.New(slog.DiscardHandler)}
	s.loaded.Store(&material{trust: trust{poolOf(must(f.ca.certificates())(t))}, files: f, pair: must(f.key.pairWith(must(f.cert.certificates())(t)...))(t)})
	return s
}

func openNode(t *testing.T, dir string) *Store {
	return must(OpenNode(dir, loopback, slog.New(slog.DiscardHandler)))(t)
}

// meeting is both ends of one handshake.
type meeting struct {
	client, server net.Conn
	// clientErr is the client's verdict on the node, and caller the node's on the client.
	clientErr error
	caller    Caller
}

func meet(t *testing.T, client, node *Store) (m meeting) {
	listener := must(net.Listen("tcp", loopback+":0"))(t)
	defer listener.Close()
	near := must(net.Dial("tcp", listener.Addr().String()))(t)
	far := must(listener.Accept())(t)
	var accepting sync.WaitGroup
	accepting.Go(func() { m.server, m.caller, _ = node.Accept(far) })
	m.client, m.clientErr = client.Secure(t.Context(), near, listener.Addr().String())
	accepting.Wait()
	t.Cleanup(func() {
		for _, conn := range []net.Conn{m.client, m.server, near, far} {
			if conn != nil {
				conn.Close()
			}
		}
	})
	return m
}

func (m meeting) want(t *testing.T, id Identity) meeting {
	t.Helper()
	if m.clientErr != nil || !reflect.DeepEqual(m.caller, Caller{Identity: id}) {
		t.Fatalf("the client says %v and the node %+v, want %+v", m.clientErr, m.caller, id)
	}
	return m
}

func awaitClose(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection stayed open")
	}
}

func TestIssuedFiles(t *testing.T) {
	ca, dir := newAuthority(t), t.TempDir()
	// The authority's key is not handed out, even from its certificate's file.
	write(t, ca, caFile, read(t, ca, caKeyFile), read(t, ca, caFile))
	expires := must(Issue(dir, ca, Request{Identity{Name: "n1", Role: Node}, []string{"[::1]", "*.Example.com"}, time.Now().AddDate(5, 0, 0)}))(t)
	if expires.After(time.Now().AddDate(1, 0, 0)) {
		t.Errorf("it expires at %v, after its authority", expires)
	}
	if bytes.Contains(read(t, dir, caFile), []byte("KEY")) {
		t.Error("ca.crt holds a key")
	}
	for _, key := range []string{filepath.Join(ca, caKeyFile), filepath.Join(dir, keyFile)} {
		if mode := must(os.Stat(key))(t).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", key, mode)
		}
	}
	for _, host := range []string{"::1", "n1.example.com"} {
		must(OpenNode(dir, host, slog.Default()))(t)
	}
	for _, host := range []string{"0.0.0.0", "10.0.0.256", "n1:7401", "http://n1", "a b", "a..b", "é.example", "*", strings.Repeat("a", 64)} {
		wantError(t, Request{Identity: Identity{Name: "n1", Role: Node}, Hosts: []string{host}}.Check(), "cannot be used")
	}
	for _, name := range []string{"", "a\nb", "\xff", strings.Repeat("a", 65)} {
		wantError(t, Request{Identity: Identity{Name: name, Role: Read}}.Check(), "cannot be used")
	}
}

func TestEachFaultIsNamedAtBothEnds(t *testing.T) {
	ca, other := newAuthority(t), newAuthority(t)
	good := openNode(t, forge(t, ca, "good", Node))
	for _, c := range []struct {
		words, ca string
		change    func(*x509.Certificate)
		// asClient says that the fault also matters in a client.
		asClient bool
	}{
		{"expired at", ca, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }, true},
		{"is not valid until", ca, func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) }, true},
		{"is foreign", other, func(*x509.Certificate) {}, true},
		{"has no role", ca, func(c *x509.Certificate) { c.Subject.OrganizationalUnit = []string{"nodes"} }, true},
		{"has two roles", ca, func(c *x509.Certificate) { c.Subject.OrganizationalUnit = []string{"read", "NODE"} }, true},
		{"is not for", ca, func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning} }, true},
		{`is misnamed: it is for ["n9"]`, ca, func(c *x509.Certificate) { c.DNSNames, c.IPAddresses = []string{"n9"}, nil }, false},
		{"is misnamed: it names no host", ca, func(c *x509.Certificate) { c.IPAddresses = nil }, false},
		{"only the role node may serve", ca, func(c *x509.Certificate) { c.Subject.OrganizationalUnit = []string{"admin"} }, false},
	} {
		t.Run(c.words, func(t *testing.T) {
			dir := forge(t, c.ca, "bad", Node, c.change)
			write(t, dir, caFile, read(t, ca, caFile))
			_, err := OpenNode(dir, loopback, slog.Default())
			wantError(t, err, c.words)
			bad := unchecked(t, dir)
			err = meet(t, good, bad).clientErr
			if wantError(t, err, c.words); !errors.Is(err, ErrMismatch) {
				t.Errorf("%v is no mismatch", err)
			}
			if caller := meet(t, bad, good).caller; c.asClient {
				if wantError(t, caller.Refused, c.words); caller.Role != 0 {
					t.Errorf("it was given the role %s", caller.Role)
				}
			}
		})
	}
}

func TestHolderCannotIssue(t *testing.T) {
	ca := newAuthority(t)
	reader := unchecked(t, forge(t, ca, "reader", Read))
	template := must(Request{Identity{Name: "promoted", Role: Admin}, nil, time.Now().Add(time.Hour)}.template())(t)
	cert, key, err := sign(template, &reader.loaded.Load().pair)
	check(t, err)
	write(t, reader.dir, certFile, cert, read(t, reader.dir, certFile))
	write(t, reader.dir, keyFile, key)
	wantError(t, meet(t, reader, openNode(t, forge(t, ca, "n1", Node))).caller.Refused, `"promoted" is foreign`)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	ca := newAuthority(t)
	for words, change := range map[string]func([]byte) []byte{
		"": func(b []byte) []byte {
			return append([]byte("\uFEFF"), bytes.ReplaceAll(bytes.TrimSpace(b), []byte("\n"), []byte("\r\n"))...)
		},
		"is cut short":         func(b []byte) []byte { return append(b, b[:len(b)/2]...) },
		"holds no certificate": func([]byte) []byte { return nil },
		"is the limit":         func([]byte) []byte { return make([]byte, maxFileBytes+1) },
	} {
		dir := forge(t, ca, "alice", Read)
		for _, name := range []string{caFile, certFile, keyFile} {
			write(t, dir, name, change(read(t, dir, name)))
		}
		if _, err := Open(dir); words == "" {
			check(t, err)
		} else {
			wantError(t, err, words)
		}
	}
}

func TestIndentedFilesAreRead(t *testing.T) {
	dir := forge(t, newAuthority(t), "alice", Read)
	for name, indent := range map[string]string{caFile: "    ", certFile: "\t", keyFile: "\u00a0 "} {
		write(t, dir, name, []byte(indent), bytes.ReplaceAll(read(t, dir, name), []byte("\n"), []byte("\n"+indent)))
	}
	must(Open(dir))(t)
}

func TestAFileInAnotherFormGetsItsCause(t *testing.T) {
	ca := newAuthority(t)
	for words, change := range map[string]func([]byte) []byte{
		"UTF-16": func(b []byte) []byte {
			return append([]byte("\xff\xfe"), bytes.Join(bytes.Split(b, nil), []byte{0})...)
		},
		"line breaks": func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte(`\n`)) },
	} {
		for _, name := range []string{caFile, certFile, keyFile} {
			dir := forge(t, ca, "alice", Read)
			write(t, dir, name, change(read(t, dir, name)))
			_, err := Open(dir)
			wantError(t, err, words)
		}
	}
}

func TestReloadKeepsTheLastGoodFiles(t *testing.T) {
	ca := newAuthority(t)
	first, second, third := forge(t, ca, "first", Node), forge(t, ca, "second", Node), forge(t, ca, "third", Node)
	// This is how Kubernetes lays out a secret.
	dir := t.TempDir()
	swap := func(to string) {
		check(t, os.Symlink(to, filepath.Join(dir, "..new")))
		check(t, os.Rename(filepath.Join(dir, "..new"), filepath.Join(dir, "..data")))
	}
	swap(first)
	for _, name := range []string{caFile, certFile, keyFile} {
		check(t, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
	var log strings.Builder
	store, peer := must(OpenNode(dir, loopback, slog.New(slog.NewTextHandler(&log, nil))))(t), openNode(t, forge(t, ca, "peer", Node))
	wantShown := func(name string) {
		t.Helper()
		meet(t, store, peer).want(t, Identity{Name: name, Role: Node}).client.Close()
	}
	wantShown("first")
	swap(second)
	wantShown("second")

	write(t, second, certFile, read(t, third, certFile))
	wantShown("second")
	wantShown("second")
	store.mu.Lock()
	if n := strings.Count(log.String(), "tls.key is not the key of"); n != 1 {
		t.Errorf("the log has the mismatch %d times:\n%s", n, &log)
	}
	store.mu.Unlock()
	check(t, os.Remove(filepath.Join(second, keyFile)))
	wantShown("second")
	write(t, second, keyFile, read(t, third, keyFile))
	wantShown("third")
}

func TestConnectionEndsWithItsCertificate(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	node := openNode(t, forge(t, ca, "n1", Node))
	// A stall of the machine can outlast a short life, and then a longer one is tried.
	for life := 2 * time.Second; ; life *= 2 {
		expires := time.Now().Add(life).Truncate(time.Second)
		m := meet(t, unchecked(t, forge(t, ca, "brief", Read, func(c *x509.Certificate) { c.NotAfter = expires })), node)
		if time.Now().After(expires) {
			continue
		}
		if awaitClose(t, m.want(t, Identity{Name: "brief", Role: Read}).client); time.Now().Before(expires) {
			t.Error("it was closed early")
		}
		return
	}
}

func TestDroppedAuthorityLosesOnlyItsOwnConnections(t *testing.T) {
	t.Parallel()
	old, fresh := newAuthority(t), newAuthority(t)
	open := func(ca, name string) *Store {
		dir := forge(t, ca, name, Node)
		write(t, dir, caFile, read(t, old, caFile), read(t, fresh, caFile))
		return openNode(t, dir)
	}
	node, renewed, stale := open(fresh, "n1"), open(fresh, "renewed"), open(old, "stale")
	kept := meet(t, renewed, node).want(t, Identity{Name: "renewed", Role: Node})
	in, out := meet(t, stale, node).want(t, Identity{Name: "stale", Role: Node}), meet(t, node, stale).want(t, Identity{Name: "n1", Role: Node})
	write(t, node.dir, caFile, read(t, fresh, caFile))
	awaitClose(t, in.client)
	awaitClose(t, out.server)
	must(kept.client.Write([]byte{1}))(t)
	must(kept.server.Read(make([]byte, 1)))(t)
}

func TestOpenSSL(t *testing.T) {
	if version, err := exec.Command("openssl", "version").Output(); err != nil || !bytes.HasPrefix(version, []byte("OpenSSL 3")) {
		t.Skip("OpenSSL 3 is not installed")
	}
	documented := regexp.MustCompile("(?s)```sh\n(mkdir .*?)```").FindSubmatch(read(t, "../../docs", "security.md"))[1]
	dir := t.TempDir()
	script := exec.Command("sh", "-ec", string(documented)+`
mkdir mid ec pkcs1 ed locked
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-384 -nodes -subj /CN=mid -CA ca/ca.crt -CAkey ca/ca.key -keyout mid/ca.key -out mid/ca.crt
openssl ecparam -name prime256v1 -genkey -out ec/tls.key
openssl rsa -in alice/tls.key -traditional -out pkcs1/tls.key
openssl genpkey -algorithm ed25519 -out ed/tls.key
for d in ec pkcs1 ed; do
	openssl req -new -key $d/tls.key -subj /OU=Sales/OU=Write/CN=$d | openssl x509 -req -text -CA mid/ca.crt -CAkey mid/ca.key -out $d/tls.crt
	cat mid/ca.crt >>$d/tls.crt
	cp ca/ca.crt $d
done
cp alice/* locked
openssl pkey -in alice/tls.key -aes128 -passout pass:secret -out locked/tls.key`)
	script.Dir = dir
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	at := func(name string) string { return filepath.Join(dir, name) }
	must(Issue(at("issued"), at("mid"), Request{Identity{Name: "issued", Role: Read}, nil, time.Now().Add(time.Hour)}))(t)
	write(t, at("issued"), caFile, read(t, at("ca"), caFile))
	node := openNode(t, at("n1"))
	for name, role := range map[string]Role{"alice": Admin, "ec": Write, "pkcs1": Write, "ed": Write, "issued": Read} {
		meet(t, must(Open(at(name)))(t), node).want(t, Identity{Name: name, Role: role})
	}
	_, err := Open(at("locked"))
	wantError(t, err, "has a passphrase")
}
