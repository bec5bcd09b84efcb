package daemon

import (
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/grpclog"

	"github.com/shardd/shardd/internal/ops/logs"
)

// farewellTimeout is how long the error with which the process ends gets to leave.
const farewellTimeout = time.Second

// detachConsole sees to it that nothing in the process waits for its standard output or error, or
// dies of them: not the command, not gRPC, and not a handler that prints. A node does the same for
// its own logger. release lets what is queued leave, and the process must exit soon after it.
//
// The descriptors themselves stay as they are, since the Go runtime reports a crash there.
func detachConsole(cmd *cobra.Command) (release func(), err error) {
	ignoreConsoleSignals()
	stdout, err := detachStream(&os.Stdout)
	if err != nil {
		return nil, err
	}
	stderr, err := detachStream(&os.Stderr)
	if err != nil {
		stdout.close()
		return nil, err
	}
	cmd.SetOut(stdout.queued)
	cmd.SetErr(stderr.queued)
	log.SetOutput(stderr.queue.Writer(log.Writer()))
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, stderr.queued))
	return func() {
		var closing sync.WaitGroup
		closing.Go(stdout.close)
		closing.Go(stderr.close)
		closing.Wait()
		cmd.Root().SetErr(&impatientWriter{to: stderr.file})
	}, nil
}

// stream is standard output or standard error, behind a queue.
type stream struct {
	file   *os.File
	queue  *logs.Queue
	queued io.Writer
	// pipe takes the file's place for code that names os.Stdout or os.Stderr. copied is closed when
	// all that was written to it has been queued. Both are nil for a regular file, which has no
	// reader to wait for.
	pipe   *os.File
	copied chan struct{}
}

func detachStream(variable **os.File) (*stream, error) {
	s := &stream{file: *variable}
	s.queue = logs.NewQueue(func(dropped uint64) error {
		_, err := fmt.Fprintf(s.file, "%d writes were dropped, because %s did not take them\n", dropped, s.file.Name())
		return err
	})
	s.queued = s.queue.Writer(s.file)
	if info, err := s.file.Stat(); err == nil && info.Mode().IsRegular() {
		return s, nil
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		s.queue.Close()
		return nil, fmt.Errorf("cannot make a pipe for %s: %w", s.file.Name(), err)
	}
	*variable, s.pipe, s.copied = writer, writer, make(chan struct{})
	go func() {
		defer close(s.copied)
		defer reader.Close()
		_, _ = io.Copy(s.queued, reader) // Neither end can fail.
	}()
	return s, nil
}

func (s *stream) close() {
	if s.pipe != nil {
		_ = s.pipe.Close()
		// A process that a handler started may have inherited the pipe, and hold it open.
		select {
		case <-s.copied:
		case <-time.After(farewellTimeout):
		}
	}
	s.queue.Close()
}

// impatientWriter gives up for good on a write that takes farewellTimeout.
type impatientWriter struct {
	to     io.Writer
	gaveUp bool
}

func (w *impatientWriter) Write(p []byte) (int, error) {
	if w.gaveUp {
		return 0, os.ErrDeadlineExceeded
	}
	text, written := string(p), make(chan error, 1)
	go func() {
		_, err := io.WriteString(w.to, text)
		written <- err
	}()
	select {
	case err := <-written:
		return len(p), err
	case <-time.After(farewellTimeout):
		w.gaveUp = true
		return 0, os.ErrDeadlineExceeded
	}
}
