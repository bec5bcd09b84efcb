package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/queue"
	"github.com/shardd/shardd/examples/ratelimit"
	"github.com/shardd/shardd/machine"
)

const (
	// patience bounds a request. A pop that has found no job by then answers 204.
	patience = 20 * time.Second
	// maxNameBytes keeps a queue's name far below the limit on keys.
	maxNameBytes = 256
)

// service knows only Callers, so a test can give it machinetest's in place of a node's.
type service struct {
	queues, buckets machine.Caller
	limit           ratelimit.Limit
}

func (s service) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, string){
		"POST /queues/{name}":             s.push,
		"POST /queues/{name}/pop":         s.pop,
		"DELETE /queues/{name}/jobs/{id}": s.ack,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			name := r.PathValue("name")
			if len(name) > maxNameBytes {
				http.Error(w, "a queue's name is at most 256 bytes", http.StatusBadRequest)
				return
			}
			ctx, cancel := context.WithTimeout(r.Context(), patience)
			defer cancel()
			handle(w, r.WithContext(ctx), name)
		})
	}
	return http.NewCrossOriginProtection().Handler(mux)
}

// push adds a job once however often it is repeated, if it has an Idempotency-Key header.
func (s service) push(w http.ResponseWriter, r *http.Request, name string) {
	body, err := io.ReadAll(io.LimitReader(r.Body, queue.MaxBodyBytes+1))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	verdict, err := ratelimit.Take.Call(r.Context(), s.buckets, name, s.limit)
	if err != nil {
		http.Error(w, "the job was not added: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	if !verdict.Allowed {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(verdict.RetryAfter.Seconds()))))
		http.Error(w, "the queue is being pushed to too fast", http.StatusTooManyRequests)
		return
	}
	var options []machine.Option
	if key := r.Header.Get("Idempotency-Key"); key != "" {
		options = append(options, machine.IdempotencyKey(key))
	}
	id, err := queue.Push.Call(r.Context(), s.queues, name, string(body), options...)
	answer(w, r, map[string]uint64{"id": id}, err)
}

func (s service) pop(w http.ResponseWriter, r *http.Request, name string) {
	timeout, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("timeout"), "30s"))
	if err != nil {
		http.Error(w, "give timeout with its unit, such as 30s", http.StatusBadRequest)
		return
	}
	job, err := queue.Pop.Call(r.Context(), s.queues, name, timeout)
	if errors.Is(err, client.ErrNotApplied) && errors.Is(err, context.DeadlineExceeded) {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	answer(w, r, job, err)
}

func (s service) ack(w http.ResponseWriter, r *http.Request, name string) {
	id, badID := strconv.ParseUint(r.PathValue("id"), 10, 64)
	attempt, badAttempt := strconv.Atoi(r.URL.Query().Get("attempt"))
	if badID != nil || badAttempt != nil {
		http.Error(w, "give the id and the attempt that pop returned", http.StatusBadRequest)
		return
	}
	done, err := queue.Ack.Call(r.Context(), s.queues, name, queue.Receipt{ID: id, Attempt: attempt})
	answer(w, r, done, err)
}

func answer[T any](w http.ResponseWriter, r *http.Request, result T, err error) {
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // if a job is lost on the way, its timeout brings it back
	case errors.Is(err, client.ErrUnknownOutcome):
		http.Error(w, err.Error(), http.StatusGatewayTimeout)
	case r.Context().Err() != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case errors.Is(err, queue.ErrNotHeld):
		http.Error(w, err.Error(), http.StatusConflict)
	default: // the machine or the cluster refused it, and says why
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	}
}
