package logs

import (
	"bytes"
	"io"
)

// maxWriteBytes cuts a long write short, so that a queue's memory is bounded as its lines are.
const maxWriteBytes = 64 << 10

// Writer returns a writer that passes each write to destination through q, and never fails.
func (q *Queue) Writer(destination io.Writer) io.Writer { return queuedWriter{destination, q} }

type queuedWriter struct {
	destination io.Writer
	queue       *Queue
}

func (w queuedWriter) Write(p []byte) (int, error) {
	kept := bytes.Clone(p[:min(len(p), maxWriteBytes)])
	w.queue.put(func() error {
		_, err := w.destination.Write(kept)
		return err
	})
	return len(p), nil
}
