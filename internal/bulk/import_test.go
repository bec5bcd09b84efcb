package bulk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"google.golang.org/grpc"

	sharddpb "github.com/shardd/shardd/proto"
)

// counter is a node that loads every line, and keeps those of the requests that are no dry run.
type counter struct {
	sharddpb.DataClient
	t      *testing.T
	loaded []byte
}

func (c *counter) Import(_ context.Context, r *sharddpb.ImportRequest, _ ...grpc.CallOption) (*sharddpb.ImportResponse, error) {
	lines := bytes.Count(r.GetLines(), []byte("\n"))
	if !r.GetDryRun() {
		if before := bytes.Count(c.loaded, []byte("\n")); r.GetFirstLine() != uint64(before)+1 || lines > MaxLines {
			c.t.Errorf("after %d lines come %d, numbered from %d", before, lines, r.GetFirstLine())
		}
		c.loaded = append(c.loaded, r.GetLines()...)
	}
	return &sharddpb.ImportResponse{Loaded: uint64(lines)}, nil
}

func importFrom(t *testing.T, id string, from io.Reader) (loaded string, _ Tally, _ error) {
	node := &counter{t: t}
	nodes := func(ctx context.Context, attempt func(context.Context, sharddpb.DataClient) error) error {
		return attempt(ctx, node)
	}
	tally, err := Import{ID: id, Nodes: nodes}.From(t.Context(), from)
	return string(node.loaded), tally, err
}

func TestEveryLineIsSentOnceUnderItsNumber(t *testing.T) {
	text := strings.Repeat("short\n\n", MaxLines) + strings.Repeat(strings.Repeat("long", fullBytes/10)+"\n", 6) + "no newline"
	if loaded, _, err := importFrom(t, "", strings.NewReader(text)); err != nil || loaded != text {
		t.Errorf("%d of %d bytes were loaded: %v", len(loaded), len(text), err)
	}
}

func TestALineThatIsCutShortIsNotSent(t *testing.T) {
	broken := errors.New("the pipe broke")
	loaded, _, err := importFrom(t, "id", io.MultiReader(strings.NewReader("1\n2\n3"), iotest.ErrReader(broken)))
	if loaded != "1\n2\n" || !errors.Is(err, broken) {
		t.Errorf("loaded %q: %v", loaded, err)
	}
	loaded, _, err = importFrom(t, "id", strings.NewReader("1\n"+strings.Repeat("2", maxLineBytes+1)+"\n"))
	if line, ok := errors.AsType[*LineError](err); loaded != "1\n" || !ok || line.Line != 2 {
		t.Errorf("loaded %d bytes: %v", len(loaded), err)
	}
}

// idleOnce is a stream's pause.
type idleOnce struct{ over bool }

func (i *idleOnce) Read([]byte) (int, error) {
	if i.over {
		return 0, io.EOF
	}
	i.over = true
	return 0, ErrIdle
}

func TestAnIdleStreamEndsARequestBetweenLines(t *testing.T) {
	r := newLineReader(io.MultiReader(strings.NewReader("1\n2"), new(idleOnce), strings.NewReader("2"), new(idleOnce), strings.NewReader("2\n")))
	for _, want := range []string{"1\n", "222\n"} {
		if got, _ := r.next(); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheDefaultIDFollowsTheLinesAndTheirNumbers(t *testing.T) {
	id := func(text string) string {
		_, tally, err := importFrom(t, "", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return tally.ID
	}
	for text, same := range map[string]bool{"\uFEFFa\r\nb\r\n\r\n": true, "a\nb": true, "a\nc\n": false, "a\n\nb\n": false, "ab\n": false} {
		if (id(text) == id("a\nb\n")) != same {
			t.Errorf("%q: want the same ID: %v", text, same)
		}
	}
}
