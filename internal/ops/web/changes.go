package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// keepAliveInterval is well under the minute after which proxies commonly close a silent connection.
const keepAliveInterval = 15 * time.Second

// changes relays a feed. Until the first response an error is an ordinary reply, and afterwards it is the last event.
func (h *handler) changes(w http.ResponseWriter, r *http.Request) error {
	p, err := parseParams(r, "prefix", "key", "from", "follow")
	if err != nil {
		return err
	}
	request, err := changesOf(r, p)
	if err != nil {
		return err
	}
	// A read that times out would end the request's context.
	control := http.NewResponseController(w)
	_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Now().Add(p.timeout+transferTimeout))
	feed := h.openFeed(r.Context(), request)
	defer feed.close()

	response, err := feed.next(p.timeout, nil)
	if err != nil {
		return failedRead(err)
	}
	out, patience := beginEvents(w), p.timeout
	if request.GetFollow() {
		patience = 0
	}
	var cursor string
	for ; err == nil; response, err = feed.next(patience, out) {
		cursor = cmp.Or(response.GetCursor(), cursor)
		sendChanges(out, response)
		// A reply to HEAD has no body, so a write would never show that its reader has gone.
		if !out.flush() || r.Method == http.MethodHead {
			return nil
		}
	}
	if errors.Is(err, io.EOF) {
		sendEvent(out, endEvent, cursor, view.Cursor{Cursor: cursor})
	} else {
		sendEvent(out, errorEvent, "", failureOf(failedRead(err)))
	}
	return nil
}

func changesOf(r *http.Request, p params) (_ *sharddpb.ChangesRequest, err error) {
	// A reader that reconnects repeats its URL, so the header must win.
	from := cmp.Or(r.Header.Get("Last-Event-ID"), p.Get("from"))
	request := &sharddpb.ChangesRequest{Space: r.PathValue("space"), Prefix: []byte(p.Get("prefix")), From: validText(strings.TrimSpace(from))}
	if err := checkName("a space", request.GetSpace()); err != nil {
		return nil, err
	}
	switch {
	case p.Has("key") && p.Has("prefix"):
		return nil, invalid("the feed has both a key and a prefix: give one")
	case p.Has("from") && request.GetFrom() == "":
		// It is most often a saved cursor that was lost, and to start from now would skip changes.
		return nil, invalid("from is empty, and must be now, oldest, snapshot or a cursor")
	case len(r.Header.Values("Last-Event-ID")) > 1:
		return nil, invalid("the header Last-Event-ID is given more than once: give the latest")
	case p.Has("key"):
		request.Key = []byte(p.Get("key"))
	}
	request.Follow, err = p.flag("follow")
	return request, err
}

// sendChanges gives the response's cursor to its last event as the ID, since it is good only once all the others are taken.
func sendChanges(out *events, response *sharddpb.ChangesResponse) {
	changes, cursor := response.GetChanges(), response.GetCursor()
	for i, change := range changes {
		id := ""
		if i == len(changes)-1 {
			id = cursor
		}
		sendEvent(out, changeEvent, id, view.OfChange(change))
	}
	if len(changes) == 0 && cursor != "" {
		sendEvent(out, cursorEvent, cursor, view.Cursor{Cursor: cursor})
	}
}

// feed reads a stream of changes on a goroutine of its own, which is at most one response ahead of the reader.
type feed struct {
	responses chan *sharddpb.ChangesResponse
	// err is set once responses is closed.
	err error
	// running ends when the node begins to stop.
	running context.Context
	cancel  context.CancelFunc
	reading sync.WaitGroup
}

func (h *handler) openFeed(ctx context.Context, request *sharddpb.ChangesRequest) *feed {
	f := &feed{responses: make(chan *sharddpb.ChangesResponse), running: h.Running}
	ctx, f.cancel = context.WithCancel(ctx)
	f.reading.Go(func() {
		defer close(f.responses)
		f.err = f.read(ctx, h.data, request)
	})
	return f
}

func (f *feed) read(ctx context.Context, data sharddpb.DataClient, request *sharddpb.ChangesRequest) error {
	stream, err := data.Changes(ctx, request)
	if err != nil {
		return err
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case f.responses <- response:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// next waits for a response, without limit if patience is zero. Meanwhile it keeps out alive, unless that is nil.
// The error is io.EOF at the end of a feed that is not followed.
func (f *feed) next(patience time.Duration, out *events) (*sharddpb.ChangesResponse, error) {
	var expired, idle <-chan time.Time
	if patience != 0 {
		expired = time.After(patience)
	}
	if out != nil {
		idle = time.Tick(keepAliveInterval)
	}
	for {
		select {
		case response, open := <-f.responses:
			if !open {
				return nil, f.err
			}
			return response, nil
		case <-idle:
			out.keepAlive()
			if !out.flush() {
				return nil, out.err
			}
		case <-expired:
			return nil, refusal.New(refusal.Unavailable, "the space's shards did not answer within %v: see `shardctl status`, or allow longer with timeout=", patience)
		case <-f.running.Done():
			return nil, refusal.New(refusal.Unavailable, "the node is shutting down: resume at another")
		}
	}
}

func (f *feed) close() {
	f.cancel()
	f.reading.Wait()
}
