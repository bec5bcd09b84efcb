package ctl

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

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

// interruptible returns a reader that gives up when ctx ends. A silent pipe would otherwise hold the command for ever.
func (in lineSource) interruptible(ctx context.Context) io.Reader {
	if in.regular {
		return in.Reader
	}
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(errors.New(whyEnded(ctx))) })
	// Nothing can end a read of standard input, so the process's exit is what ends this goroutine.
	go func() {
		_, err := io.Copy(writer, in.Reader)
		writer.CloseWithError(err)
	}()
	return reader
}
