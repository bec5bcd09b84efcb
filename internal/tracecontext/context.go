// Package tracecontext reads and writes a caller's W3C trace context, and carries it in a context.Context and in gRPC's
// metadata. Clients link it, so it uses nothing of OpenTelemetry.
package tracecontext

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// These are the names of the two headers, in HTTP and in gRPC.
const (
	ParentHeader = "traceparent"
	StateHeader  = "tracestate"
)

const (
	// MaxStateBytes is how much of a tracestate is passed on. The standard asks for at least this much.
	MaxStateBytes = 512
	// longMemberBytes is the size past which a member is the first to go from a tracestate that is too long.
	longMemberBytes = 128
	maxMembers      = 32
	// whitespace may surround a header's value, and each member of a tracestate.
	whitespace = " \t"
)

// TraceID names a trace. It is never zero.
type TraceID [16]byte

// SpanID names a span of a trace. It is never zero.
type SpanID [8]byte

// Flags are a trace's.
type Flags byte

// The standard defines these flags, and has any other cleared.
const (
	sampled Flags = 1 << iota
	randomID
)

// Context names the span on whose behalf something is done. It is not modified once it has been made.
type Context struct {
	Trace TraceID
	Span  SpanID
	Flags Flags
	// State is the tracestate, which belongs to tracing systems and is only passed on.
	State string
}

// Parse takes the values that a request has for each of the two headers. It returns nil if there is nothing to record:
// if the traceparent is absent, repeated or malformed, or says that the caller does not sample this trace.
func Parse(parents, states []string) *Context {
	if len(parents) != 1 {
		return nil
	}
	var version, flags [1]byte
	var c Context
	fields := strings.SplitN(strings.Trim(parents[0], whitespace), "-", 5)
	if len(fields) < 4 || !unhex(version[:], fields[0]) || !unhex(c.Trace[:], fields[1]) || !unhex(c.Span[:], fields[2]) || !unhex(flags[:], fields[3]) {
		return nil
	}
	// A later version may have more fields, but begins as the first does.
	if version[0] == 0xff || version[0] == 0 && len(fields) > 4 {
		return nil
	}
	c.Flags = Flags(flags[0]) & (sampled | randomID)
	if !c.Valid() || c.Flags&sampled == 0 {
		return nil
	}
	c.State = joinState(states)
	return new(c)
}

// unhex reports whether text is lower-case hexadecimal digits that fill dst.
func unhex(dst []byte, text string) bool {
	if len(text) != 2*len(dst) || strings.ContainsAny(text, "ABCDEF") {
		return false
	}
	_, err := hex.Decode(dst, []byte(text))
	return err == nil
}

// joinState makes one tracestate of a request's headers, and cuts it by whole members. It returns "" for one that no
// header could carry. The members' grammar is left to the exporter, which drops a tracestate that breaks it.
func joinState(headers []string) string {
	var members []string
	for member := range strings.SplitSeq(strings.Join(headers, ","), ",") {
		member = strings.Trim(member, whitespace)
		if member == "" {
			continue
		}
		if len(members) == maxMembers || strings.ContainsFunc(member, func(r rune) bool { return r < ' ' || r > '~' }) {
			return ""
		}
		members = append(members, member)
	}
	state := strings.Join(members, ",")
	if len(state) > MaxStateBytes {
		state = strings.Join(slices.DeleteFunc(members, func(m string) bool { return len(m) > longMemberBytes }), ",")
	}
	if len(state) > MaxStateBytes {
		state = state[:strings.LastIndexByte(state[:MaxStateBytes+1], ',')]
	}
	return strings.Clone(state)
}

// Valid reports whether c names a span, and is within its limit.
func (c *Context) Valid() bool {
	return c.Trace != TraceID{} && c.Span != SpanID{} && len(c.State) <= MaxStateBytes
}

// Parent returns the value of the traceparent header.
func (c *Context) Parent() string {
	return fmt.Sprintf("00-%x-%x-%02x", c.Trace[:], c.Span[:], c.Flags)
}

// Child returns the context of another span of the same trace.
func (c *Context) Child(span SpanID) *Context { return &Context{c.Trace, span, c.Flags, c.State} }
