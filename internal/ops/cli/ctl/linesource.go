package ctl

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/ops/cli"
)

// lineSource is what an import reads.
type lineSource struct {
	io.Reader
	// size is zero unless it is a regular file.
	size    int64
	regular bool
	close   func()
}

// openLines opens a file, or standard input. With twice, one that cannot be read twice is first copied to one that can.
func openLines(cmd *cobra.Command, name string, twice bool) (lineSource, error) {
	in := lineSource{Reader: cmd.InOrStdin(), close: func() {}}
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return in, cannot(err, "read the file")
		}
		in.Reader, in.close = file, func() { _ = file.Close() }
	}
	if file, ok := in.Reader.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.IsDir() {
			in.close()
			return in, cli.Usagef("%q is a directory: 'import' takes a file of JSON Lines, and 'restore' takes a backup", name)
		} else if err == nil && info.Mode().IsRegular() {
			in.size, in.regular = info.Size(), true
		}
	}
	if in.regular || !twice {
		return in, nil
	}
	defer in.close()
	kept, err := spool(in)
	if err != nil {
		return in, advise(cannot(err, "keep the input in a temporary file"), "With --id it is loaded as it comes, and needs none.")
	}
	return kept, nil
}

func spool(from io.Reader) (lineSource, error) {
	file, err := os.CreateTemp("", "shardctl-import-")
	if err != nil {
		return lineSource{}, err
	}
	// Where an open file can be removed, not even a kill leaves it behind.
	_ = os.Remove(file.Name())
	in := lineSource{Reader: file, regular: true, close: func() { _, _ = file.Close(), os.Remove(file.Name()) }}
	in.size, err = io.Copy(file, from)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		in.close()
	}
	return in, err
}

// idleInterval is how long lines that have come through a pipe may wait for others.
const idleInterval = 500 * time.Millisecond

// reader returns one that no silent pipe can hold up.
func (in lineSource) reader(ctx context.Context) io.Reader {
	if in.regular {
		return in.Reader
	}
	return &pipeReader{ctx: ctx, from: in.Reader, idle: time.Tick(idleInterval), buffer: make([]byte, 64<<10)}
}

// pipeReader gives up when its context ends, and returns bulk.ErrIdle at intervals.
type pipeReader struct {
	ctx    context.Context
	from   io.Reader
	idle   <-chan time.Time
	buffer []byte
	// reading is nil unless a read into buffer is under way. last is what is left of the one before.
	reading chan piece
	last    piece
}

type piece struct {
	data []byte
	err  error
}

func (p *pipeReader) Read(into []byte) (int, error) {
	if len(p.last.data) == 0 && p.last.err == nil {
		if err := p.await(); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.last.data)
	p.last.data = p.last.data[n:]
	if n > 0 {
		return n, nil
	}
	return 0, p.last.err
}

func (p *pipeReader) await() error {
	if p.reading == nil {
		p.reading = make(chan piece, 1)
		// Nothing can end a read of standard input, so the process's exit may be what ends this goroutine.
		go func(done chan<- piece) {
			n, err := p.from.Read(p.buffer)
			done <- piece{p.buffer[:n], err}
		}(p.reading)
	}
	select {
	case p.last = <-p.reading:
		p.reading = nil
		return nil
	case <-p.idle:
		return bulk.ErrIdle
	case <-p.ctx.Done():
		return errors.New(whyEnded(p.ctx))
	}
}
