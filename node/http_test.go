package node

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/certs"
	sharddpb "github.com/shardd/shardd/proto"
)

// secureHTTP gives every node of a planned cluster a certificate and an HTTP port.
func (c *cluster) secureHTTP() authority {
	for i := range c.configs {
		c.configs[i].HTTP = "127.0.0.1:0"
	}
	return c.secure()
}

// https returns a client with a new certificate.
func (a authority) https(t *testing.T, role certs.Role) *http.Client {
	dir, roots := a.issue(t, role), x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, "ca.crt")))(t))
	pair := must(tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")))(t)
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, DisableKeepAlives: true,
	}}
}

// send returns a reply's status and body, or why there was none. Any goroutine may call it.
func (c *cluster) send(client *http.Client, i int, line, body string, idempotencyKey ...string) string {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(c.ctx, method, "https://"+c.nodes[i].HTTPAddress()+path, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	request.Header["Idempotency-Key"] = idempotencyKey
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	text, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return err.Error()
	}
	return response.Status[:4] + string(text)
}

func (c *cluster) wantReply(got, status, words string) {
	c.t.Helper()
	if !strings.HasPrefix(got, status) || !strings.Contains(got, words) {
		c.t.Errorf("got %.300s, want %s with %s", got, status, words)
	}
}

func TestHTTPServesAClusterByRole(t *testing.T) {
	c := plan(t, 3).timeout(briskTimeout)
	ca := c.secureHTTP()
	reader, writer, send, want := ca.https(t, certs.Read), ca.https(t, certs.Write), c.send, c.wantReply
	c.startAll()
	want(send(reader, 0, "GET /healthz", ""), "200", "ok")
	want(send(reader, 0, "GET /readyz", ""), "503", "shardctl init")
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv"})

	const call, query = "POST /v1/spaces/kv/call/", "?key=a%26b&timeout=50s"
	want(send(reader, 0, call+"get"+query, ""), "422", `"error":"machine","message":"key not found"`)
	// At least two of the nodes must pass each request on.
	for i := range c.nodes {
		c.eventually("the node is ready", func() bool { return send(reader, i, "GET /readyz", "") == "200 ok\n" })
		want(send(reader, i, call+"incr"+query, "1"), "403", `"error":"not_applied"`)
		want(send(writer, i, call+"incr"+query, "5", "once"), "200", " 5\n")
		want(send(reader, i, call+"get"+query, ""), "200", `"value":"5"`)
		want(send(reader, i, "GET /v1/shards?space=kv&timeout=50s", ""), "200", `"space":"kv","start":"","end":""`)
		want(send(reader, i, "GET /v1/nodes?timeout=50s", ""), "200", `"name":"n3"`)
	}
	c.wantValue(c.store(0), "a&b", "5")
	want(send(writer, 0, call+"incr"+query, "6", "once"), "400", "already used")
	want(send(writer, 0, call+"nothing"+query, ""), "404", `"code":"unknown_operation"`)
	want(send(writer, 0, "POST /v1/spaces/none/call/get"+query, ""), "404", `"code":"not_found"`)

	c.kill(1)
	c.kill(2)
	c.eventually("the last node is not ready", func() bool { return strings.HasPrefix(send(reader, 0, "GET /readyz", ""), "503") })
	want(send(reader, 0, "GET /v1/status?timeout=50s", ""), "200", `"healthy":false`)
	want(send(reader, 0, "GET /v1/shards?local", ""), "200", `"space":"kv"`)
}
