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

// ErrIdle is for a slow stream to return now and then. The lines that it has given are then loaded without waiting for
// more, and it is read again.
var ErrIdle = errors.New("the input is idle")

var errLongLine = fmt.Errorf("it is longer than the limit of %d bytes: an import takes JSON Lines, with one row to a line", maxLineBytes)

// lineReader cuts a stream into the lines of one request after another.
type lineReader struct {
	from *bufio.Reader
	// read counts the lines that have been returned.
	read uint64
	// buffer has whole bytes of lines, and then the start of another.
	buffer []byte
	whole  int
}

func newLineReader(from io.Reader) *lineReader {
	return &lineReader{from: bufio.NewReaderSize(from, 64<<10)}
}

// next returns some whole lines, which are good until the next call. With an error, io.EOF at the end, it returns those
// that came before it.
func (r *lineReader) next() ([]byte, error) {
	r.buffer, r.whole = append(r.buffer[:0], r.buffer[r.whole:]...), 0
	for lines := 0; lines < fullLines && r.whole < fullBytes; {
		part, err := r.from.ReadSlice('\n')
		r.buffer = append(r.buffer, part...)
		switch begun := len(r.buffer) - r.whole; {
		case begun > maxLineBytes:
			return r.buffer[:r.whole], errLongLine
		case err == nil, errors.Is(err, io.EOF) && begun > 0:
			r.whole, r.read, lines = len(r.buffer), r.read+1, lines+1
		}
		switch {
		case errors.Is(err, ErrIdle) && lines > 0:
			return r.buffer[:r.whole], nil
		case err != nil && !errors.Is(err, ErrIdle) && !errors.Is(err, bufio.ErrBufferFull):
			return r.buffer[:r.whole], err
		}
	}
	return r.buffer[:r.whole], nil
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
