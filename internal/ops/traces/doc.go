// Package traces turns what a node did for traced calls and messages into OpenTelemetry spans, and exports them by
// OTLP. It is the only package that links OpenTelemetry, and it sets none of that library's globals, since a node may
// be embedded in a program that has traces of its own.
//
// Nothing that serves a call ever waits for the collector: spans go through bounded queues, and are dropped when those
// are full. No span holds a key, an argument, a result or an error's message.
package traces
