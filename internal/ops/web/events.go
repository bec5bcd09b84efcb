package web

import (
	"bytes"
	"net/http"
	"time"

	"github.com/shardd/shardd/internal/ops/view"
)

// eventName is the type of a server-sent event.
type eventName string

const (
	// changeEvent is the default type, which has no name on the wire.
	changeEvent eventName = ""
	cursorEvent eventName = "cursor"
	endEvent    eventName = "end"
	errorEvent  eventName = "error"
)

// events writes server-sent events. It holds one at a time, and gives up on a reader that takes none for
// transferTimeout. After an error it writes nothing more.
type events struct {
	w       http.ResponseWriter
	control *http.ResponseController
	err     error
}

func beginEvents(w http.ResponseWriter) *events {
	w.Header().Set("Content-Type", "text/event-stream")
	// nginx would otherwise hold events back until its buffer is full.
	w.Header().Set("X-Accel-Buffering", "no")
	return &events{w: w, control: http.NewResponseController(w)}
}

// sendEvent writes data as one line of JSON, in which users' line breaks are escaped. id may be empty.
func sendEvent[Data any](e *events, name eventName, id string, data Data) {
	var event bytes.Buffer
	if name != changeEvent {
		event.WriteString("event: " + string(name) + "\n")
	}
	if id != "" {
		event.WriteString("id: " + id + "\n")
	}
	event.WriteString("data: ")
	if e.err == nil {
		e.err = view.Write(&event, data)
	}
	e.write(append(event.Bytes(), '\n'))
}

// keepAlive writes a comment, which readers pass over.
func (e *events) keepAlive() { e.write([]byte(":\n\n")) }

func (e *events) write(text []byte) {
	if e.err == nil {
		_ = e.control.SetWriteDeadline(time.Now().Add(transferTimeout)) // Only a test's writer has no deadlines.
		_, e.err = e.w.Write(text)
	}
}

// flush reports whether the reader is still there.
func (e *events) flush() bool {
	if e.err == nil {
		e.err = e.control.Flush()
	}
	return e.err == nil
}
