package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	// MaxLines bounds the lines of one request, whose calls a node starts in one turn of its loop.
	MaxLines = 16384
	// A request ends at fullLines or at fullBytes, whichever comes first.
	fullLines = MaxLines / 2
	fullBytes = 1 << 20
	// maxLineBytes has room for the largest value in base64, and fits in a message beside fullBytes.
	maxLineBytes = 28 << 20
)

var errLongLine = fmt.Errorf("it is longer than the limit of %d bytes: an import takes JSON Lines, with one row to a line", maxLineBytes)

// lineReader cuts a stream into the lines of one request after another.
type lineReader struct {
	from *bufio.Reader
	// read counts the lines that have been returned.
	read   uint64
	buffer []byte
}

func newLineReader(from io.Reader) *lineReader {
	return &lineReader{from: bufio.NewReaderSize(from, 64<<10)}
}

// next returns some whole lines, which are good until the next call. With an error, io.EOF at the end, it returns those
// that came before it.
func (r *lineReader) next() ([]byte, error) {
	r.buffer = r.buffer[:0]
	for lines := 0; lines < fullLines && len(r.buffer) < fullBytes; lines++ {
		start := len(r.buffer)
		err := r.appendLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return r.buffer[:start], err
		}
		if len(r.buffer) > start {
			r.read++
		}
		if err != nil {
			return r.buffer, err
		}
	}
	return r.buffer, nil
}

func (r *lineReader) appendLine() error {
	for start := len(r.buffer); ; {
		part, err := r.from.ReadSlice('\n')
		r.buffer = append(r.buffer, part...)
		if len(r.buffer)-start > maxLineBytes {
			return errLongLine
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// hashLines adds lines to an import's default ID. A file keeps that if it is saved again with a byte order mark, with
// CRLF, or with more empty lines at its end.
func hashLines(hash io.Writer, first uint64, lines []byte) {
	var entry []byte
	for line := range bytes.Lines(lines) {
		if text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(text) > 0 {
			entry = append(append(fmt.Appendf(entry[:0], "%d ", first), text...), '\n')
			_, _ = hash.Write(entry) // A hash never fails.
		}
		first++
	}
}
