package web

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"

	"github.com/shardd/shardd/internal/refusal"
)

// These routes do not use net/http/pprof. Merely importing it serves the profiles, to anyone, on the
// default mux of a program that embeds a node.

const maxRecordingSeconds = 300

func (h *handler) profiles(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for _, profile := range pprof.Profiles() {
		fmt.Fprintln(w, profile.Name())
	}
	fmt.Fprintln(w, "profile\ntrace")
	return nil
}

func (h *handler) profile(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	switch name {
	case "profile":
		return record(w, r, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case "trace":
		return record(w, r, trace.Start, trace.Stop)
	}
	profile := pprof.Lookup(name)
	if profile == nil {
		return refusal.New(refusal.NotFound, "there is no profile %.64q: /debug/pprof/ lists them", name)
	}
	query, err := parseQuery(r, "debug", "gc")
	if err != nil {
		return err
	}
	debug, err := strconv.Atoi(cmp.Or(query.Get("debug"), "0"))
	if err != nil {
		return refusal.New(refusal.Invalid, "debug must be 0, 1 or 2")
	}
	collect, err := params{Values: query}.flag("gc")
	if err != nil {
		return err
	}
	if collect {
		runtime.GC()
	}
	_ = profile.WriteTo(w, debug) // It fails only if the caller has gone.
	return nil
}

// record streams a recording for as long as the request asks.
func record(w http.ResponseWriter, r *http.Request, start func(io.Writer) error, stop func()) error {
	query, err := parseQuery(r, "seconds")
	if err != nil {
		return err
	}
	seconds, err := strconv.Atoi(cmp.Or(query.Get("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > maxRecordingSeconds {
		return refusal.New(refusal.Invalid, "seconds must be a whole number from 1 to %d", maxRecordingSeconds)
	}
	length := time.Duration(seconds) * time.Second
	// A read that times out would end the request's context. Only a test's writer has no deadlines.
	control, deadline := http.NewResponseController(w), time.Now().Add(length+transferTimeout)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
	if err := start(w); err != nil {
		return refusal.New(refusal.Busy, "%v: try again when that recording has ended", err)
	}
	defer stop()
	select {
	case <-time.After(length):
	case <-r.Context().Done():
	}
	return nil
}
