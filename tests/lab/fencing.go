//go:build unix

package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/shardd/shardd/internal/testkit/child"
)

// holderScript writes its name to the file for each line of its input, and prints its token and the
// HTTP status.
const holderScript = `while read -r line; do
	curl -q -sS --noproxy '*' -m 90 -o /dev/null -w "$SHARDD_FENCING_TOKEN %{http_code}\n" \
		-X PUT -d "$0" -H "Fencing-Token: $SHARDD_FENCING_TOKEN" "$1" || exit
	[ "$line" = more ] || exit 0
done`

// holder is a `shardctl lock run` of holderScript.
type holder struct {
	name string
	conversation
}

func (l *lab) pauseTheHolder() {
	address := loopback(l.ports.files())
	filed, err := child.Start(tool(l.ctx, "filed", "-dir", filepath.Join(l.dir, "files"), "-listen", address))
	must(err)
	defer filed.Kill()
	must(poll(l.ctx, "filed", func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	url := "http://" + address + "/" + l.key("report")

	first := l.hold("first", "2s", url)
	defer first.Kill()
	old, status := first.write("more")
	check(status == http.StatusOK, "the first holder writes with token %d", old)
	fmt.Println("SIGSTOP to the first holder")
	must(signalGroup(first.PID(), syscall.SIGSTOP))

	second := l.hold("second", "1m", url)
	defer second.Kill()
	token, status := second.write("last")
	check(status == http.StatusOK && token > old, "the lock expires, and the second holder writes with the higher token %d", token)
	must(second.Wait())

	fmt.Println("SIGCONT to the first holder")
	must(signalGroup(first.PID(), syscall.SIGCONT))
	check(exitCode(first.State().ExitCode()) == declined, "shardctl reports the lock as lost")
	status = l.writeLate(url, old)
	check(status == http.StatusConflict, "the file service refuses a late write of token %d with status %d", old, status)
	text, err := request(l.ctx, http.MethodGet, url, nil)
	must(err)
	check(text == second.name, "the file is as the second holder wrote it")
}

// writeLate stands for a write that the first holder sent before its pause, and that the network held up.
func (l *lab) writeLate(url string, token uint64) (status int) {
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, http.MethodPut, url, strings.NewReader("first"))
	must(err)
	r.Header.Set("Fencing-Token", fmt.Sprint(token))
	response, err := http.DefaultClient.Do(r)
	must(err)
	must(response.Body.Close())
	return response.StatusCode
}

func (l *lab) hold(name, ttl, url string) holder {
	fmt.Printf("$ shardctl lock run lock %s --ttl %s -- sh -c '...curl...' %s\n", l.key("report"), ttl, name)
	cmd := l.shardctl("lock", "run", "lock", l.key("report"), "--ttl", ttl, "--", "sh", "-c", holderScript, name, url)
	cmd.Stderr = os.Stdout
	started, err := converse(cmd)
	must(err)
	return holder{name, started}
}

// write has the holder write once, and then go on if next is "more".
func (h holder) write(next string) (token uint64, status int) {
	_, err := fmt.Fprintln(h.input, next)
	assume(err == nil && h.output.Scan(), "the %s holder ended without writing", h.name)
	_, err = fmt.Sscan(h.output.Text(), &token, &status)
	must(err)
	return token, status
}
