package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/strictjson"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxBodyBytes leaves room for JSON's escapes. The limit on an argument is on its encoded form.
const maxBodyBytes = base.MaxMessageBytes / 2

func (h *handler) call(w http.ResponseWriter, r *http.Request) error {
	p, err := parseParams(r, "key", "read")
	if err != nil {
		return err
	}
	request, err := callOf(r, p)
	if err != nil {
		return err
	}
	argument, release, err := h.readBody(w, r)
	if err != nil {
		return err
	}
	defer release()
	if len(argument) > 0 {
		request.Argument = &sharddpb.CallRequest_Json{Json: string(argument)}
	}

	ctx, cancel := p.begin(w, r)
	defer cancel()
	response, err := h.data.Call(ctx, request)
	switch {
	case err != nil:
		return err
	case response.GetError() != nil:
		return failureOfMachine(response.GetError())
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, response.GetJson()+"\n")
	return nil
}

// callOf returns the call that r asks for, less its argument.
func callOf(r *http.Request, p params) (*sharddpb.CallRequest, error) {
	request := &sharddpb.CallRequest{Space: r.PathValue("space"), Operation: r.PathValue("op"), Key: []byte(p.Get("key"))}
	if err := errors.Join(checkName("a space", request.GetSpace()), checkName("an operation", request.GetOperation())); err != nil {
		return nil, err
	}
	if !p.Has("key") {
		return nil, invalid("the call names no key: add ?key=KEY to the URL")
	}
	var err error
	request.Read, err = p.readMode()
	if err != nil {
		return nil, err
	}
	if err := checkHeaders(r.Header); err != nil {
		return nil, err
	}
	request.IdempotencyKey, err = idempotencyKey(r.Header)
	return request, err
}

// readBody is readArgument within the budget for bodies. Unless it fails, the caller must call release.
func (h *handler) readBody(w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	size := r.ContentLength
	switch {
	case size > maxBodyBytes:
		return nil, nil, tooLarge()
	case size < 0:
		size = maxBodyBytes
	}
	if !h.bodies.TryAcquire(size) {
		return nil, nil, refusal.New(refusal.Busy, "the node has too many large calls under way: try again shortly")
	}
	// A body of unknown length holds the most that it could be only until it has been read.
	body, err = readArgument(w, r)
	h.bodies.Release(size - int64(len(body)))
	return body, func() { h.bodies.Release(int64(len(body))) }, err
}

// readArgument takes the body as JSON whatever its Content-Type says, since curl calls it a form.
// It returns nothing for a blank one.
func readArgument(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	} else if err != nil {
		return nil, invalid("the body did not arrive whole: %v", err)
	}
	body = strictjson.TrimMark(body)
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, nil
	}
	switch err := strictjson.Check(body); {
	case errors.Is(err, strictjson.ErrUnquoted):
		return nil, invalid(`the body cannot be read: %v inside the shell's, as in -d '"hello"'`, err)
	case err != nil:
		return nil, invalid("the body cannot be read: %v", err)
	}
	return body, nil
}

func tooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, refusal.Invalid, "the body is over %d bytes, and the limit for an argument is %d: spread the data over several keys", maxBodyBytes, base.MaxValueBytes)
}
