package node

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/certs"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestLimitedCertificateLearnsNothingOfOtherSpacesOverHTTP(t *testing.T) {
	m := newMail()
	c := plan(t, 1, m.Machine)
	ca := c.secureHTTP()
	c.run()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: ownSpace, KeepChangesMs: 60_000})
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: otherSpace, Machine: "mail", KeepChangesMs: 60_000})
	other := c.nodes[0].Client().Space(otherSpace)
	must(m.setMood.Call(c.ctx, other, otherSpace, "cross"))(t)
	must(m.send.Call(c.ctx, other, otherSpace, letter{otherSpace, otherSpace, otherSpace}))(t)
	c.awaitStuck("", 1)

	dir, roots := t.TempDir(), x509.NewCertPool()
	holder := certs.Identity{Name: "tenant", Spaces: map[string]certs.Role{ownSpace: certs.Write}}
	must(certs.Issue(dir, string(ca), certs.Request{Identity: holder, Expires: time.Now().AddDate(0, 1, 0)}))(t)
	roots.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, "ca.crt")))(t))
	pair := must(tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")))(t)
	reader, tenant := ca.https(t, certs.Read), &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, DisableKeepAlives: true,
	}}
	c.wantReply(c.send(tenant, 0, "POST /v1/spaces/own/call/put?key=mine", `"v"`), "200", "")

	// Each of these names the other space to a certificate for the whole cluster.
	for _, path := range []string{"status", "shards", "ops", "messages", "openapi.json"} {
		line := "GET /v1/" + path + "?timeout=50s"
		c.eventually(line+" names the other space", func() bool { return strings.Contains(c.send(reader, 0, line, ""), otherSpace) })
		if got := c.send(tenant, 0, line, ""); !strings.HasPrefix(got, "200") || strings.Contains(got, otherSpace) || strings.Contains(got, "inbox") {
			t.Errorf("%s gives the limited certificate %.500s", line, got)
		}
	}
	c.wantReply(c.send(tenant, 0, "GET /v1/openapi.json?timeout=50s", ""), "200", `"/v1/spaces/own/call/put"`)
	c.wantReply(c.send(tenant, 0, "GET /v1/openapi.json?timeout=50s", ""), "200", `"mutualTLS"`)
	for _, route := range []string{"scan?timeout=50s", "changes?from=oldest&timeout=50s"} {
		c.wantReply(c.send(tenant, 0, "GET /v1/spaces/own/"+route, ""), "200", `"key":"mine"`)
		c.wantReply(c.send(reader, 0, "GET /v1/spaces/secret/"+route, ""), "200", `"key":"secret"`)
		// It cannot tell a space that exists from one that does not.
		there, absent := c.send(tenant, 0, "GET /v1/spaces/secret/"+route, ""), c.send(tenant, 0, "GET /v1/spaces/absent/"+route, "")
		if !strings.HasPrefix(there, "403") || there != strings.ReplaceAll(absent, "absent", otherSpace) {
			t.Errorf("%s gives the limited certificate %s and %s", route, there, absent)
		}
	}
	for _, line := range []string{"GET /v1/calls", "GET /metrics"} {
		c.wantReply(c.send(reader, 0, line, ""), "200", `"mood"`)
		c.wantReply(c.send(tenant, 0, line, ""), "403", `"code":"denied"`)
	}
}
