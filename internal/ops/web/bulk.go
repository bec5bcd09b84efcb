package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
	sharddpb "github.com/shardd/shardd/proto"
)

// An export or an import takes as long as its data does. So it has no timeout, and only each read and write is bounded.

// askAgain is the bulk.Nodes of a handler, which has only its own node to ask.
func (h *handler) askAgain(ctx context.Context, attempt func(context.Context, sharddpb.DataClient) error) (err error) {
	for range waiting.Attempts(ctx, waiting.Backoff{Min: 10 * time.Millisecond, Max: time.Second}) {
		err = attempt(ctx, h.data)
		passing := refusal.Is(err, refusal.Busy) || refusal.Is(err, refusal.Unavailable) || refusal.Is(err, refusal.Uncertain)
		if !passing || h.Running.Err() != nil {
			break
		}
	}
	return err
}

func (h *handler) export(w http.ResponseWriter, r *http.Request) error {
	query, err := parseQuery(r, "prefix")
	if err != nil {
		return err
	}
	export := bulk.Export{Nodes: h.askAgain, Space: r.PathValue("space"), Prefix: query.Get("prefix")}
	if err := checkName("a space", export.Space); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/jsonl")
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	out := &pagedReply{to: w}
	_, err = export.To(r.Context(), out)
	if err != nil && out.begun {
		panic(http.ErrAbortHandler) // Only a broken connection tells the caller that what it has is not all.
	}
	allowWrite(w)
	if err != nil {
		return failedRead(err)
	}
	return nil
}

func allowWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
}

// pagedReply gives each write its own time.
type pagedReply struct {
	to    http.ResponseWriter
	begun bool
}

func (p *pagedReply) Write(page []byte) (int, error) {
	p.begun = true
	allowWrite(p.to)
	return p.to.Write(page)
}

// pagedBody gives each read its own time.
type pagedBody struct {
	io.Reader
	controller *http.ResponseController
}

func (p pagedBody) Read(into []byte) (int, error) {
	_ = p.controller.SetReadDeadline(time.Now().Add(transferTimeout))
	defer func() { _ = p.controller.SetReadDeadline(time.Time{}) }()
	return p.Reader.Read(into)
}

func (h *handler) importLines(w http.ResponseWriter, r *http.Request) error {
	job, err := importOf(r)
	if err != nil {
		return err
	}
	size := r.ContentLength
	if size < 0 || size > maxBodyBytes {
		size = maxBodyBytes
	}
	if !h.bodies.TryAcquire(size) {
		return refusal.New(refusal.Busy, "the node has too many large calls under way: try again shortly")
	}
	defer h.bodies.Release(size)
	var body io.Reader = pagedBody{r.Body, http.NewResponseController(w)}
	if job.ID == "" && !job.DryRun {
		whole, err := io.ReadAll(io.LimitReader(body, maxBodyBytes+1))
		if err != nil {
			return invalid("the body did not arrive whole: %v", err)
		} else if len(whole) > maxBodyBytes {
			return refuse(http.StatusRequestEntityTooLarge, refusal.Invalid, "a body over %d bytes is loaded as it comes, and needs a name: add ?id=NAME", maxBodyBytes)
		}
		body = bytes.NewReader(whole)
	}
	job.Nodes = h.askAgain
	tally, err := job.From(r.Context(), body)
	allowWrite(w)
	if err != nil {
		return failureOfImport(err, tally, job.DryRun)
	}
	reply(w, http.StatusOK, view.OfImport(tally))
	return nil
}

func importOf(r *http.Request) (job bulk.Import, _ error) {
	query, err := parseQuery(r, "op", "id", "overwrite", "dry_run")
	if err != nil {
		return job, err
	}
	job = bulk.Import{Space: r.PathValue("space"), ID: query.Get("id"), Operation: query.Get("op")}
	switch {
	case query.Has("id") && (job.ID == "" || !utf8.ValidString(job.ID)), query.Has("op") && job.Operation == "":
		return job, invalid("id and op must be text that is not empty, or be left out")
	case r.Header.Get("Idempotency-Key") != "":
		return job, invalid("an import takes no Idempotency-Key: name it with ?id=NAME")
	}
	var badOverwrite, badDryRun error
	job.Overwrite, badOverwrite = params{Values: query}.flag("overwrite")
	job.DryRun, badDryRun = params{Values: query}.flag("dry_run")
	return job, errors.Join(badOverwrite, badDryRun, checkName("a space", job.Space), checkName("an operation", job.Operation))
}

// failureOfImport says that nothing was applied only if no line was.
func failureOfImport(err error, tally bulk.Tally, dryRun bool) *failure {
	f := failureOf(err)
	line, atLine := errors.AsType[*bulk.LineError](err)
	switch {
	case atLine && line.Ran:
		f = &failure{status: http.StatusUnprocessableEntity, Kind: machineError, Message: line.Error(), Line: line.Line}
	case atLine:
		f = refuse(http.StatusBadRequest, refusal.Invalid, "%v", line)
		f.Line = line.Line
	case tally.InDoubt || f.Kind == outcomeUnknown:
		f = &failure{status: http.StatusGatewayTimeout, Kind: outcomeUnknown, Message: err.Error()}
	}
	if dryRun || tally.ID == "" || tally.Loaded == 0 && !atLine && f.Kind == notApplied {
		return f
	}
	if tally.Loaded > 0 {
		f.Kind = partlyApplied
	}
	f.Import = new(view.OfImport(tally))
	f.Message += fmt.Sprintf("; %v; to go on, send all the lines again, each at its number, with id=%s", f.Import, tally.ID)
	return f
}
