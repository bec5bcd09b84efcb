package bulk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// idBytes is how much of a file's hash names its import.
const idBytes = 12

// Import is one import into a space. The first six fields are as in sharddpb.ImportRequest.
type Import struct {
	Space, ID, Operation         string
	Overwrite, KeepGoing, DryRun bool

	Nodes Nodes
	// Progress, if set, is called after each request with the bytes that this pass has read.
	Progress func(checking bool, bytes uint64, so Tally)
	// Failed, if set, is told of each line whose command has failed, in order.
	Failed func(*LineError)
}

// Tally is what has become of an import's lines.
type Tally struct {
	ID string
	// Loaded counts those that this run loaded or, in a dry run, could load. Skipped counts those that had been before.
	Loaded, Skipped uint64
	// Existing counts those that were left out because their keys exist, and FirstExisting is the first.
	Existing, FirstExisting uint64
	Failed                  uint64
	// InDoubt is set if the cluster failed, and more lines may have been loaded than are counted.
	InDoubt bool
}

// LineError is a line that cannot be read, or whose command has failed.
type LineError struct {
	// Line counts from 1.
	Line  uint64
	Cause string
	// Ran tells a command that failed from a line that cannot be read.
	Ran bool
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// From loads lines, and stops at the first *LineError.
//
// With no ID, from must be an io.Seeker, since it is read twice. The first pass makes the ID from its hash, and checks
// every line. A file that is mended gets another hash, so none of it may have been loaded by then.
func (i Import) From(ctx context.Context, from io.Reader) (Tally, error) {
	if i.ID != "" || i.DryRun {
		return i.pass(ctx, from, nil)
	}
	file, ok := from.(io.Seeker)
	if !ok {
		return Tally{}, refusal.New(refusal.Invalid, "an import from a stream needs an ID")
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return Tally{}, err
	}
	check, hash := i, sha256.New()
	check.DryRun = true
	if _, err := check.pass(ctx, from, hash); err != nil {
		return Tally{}, err
	}
	if _, err := file.Seek(start, io.SeekStart); err != nil {
		return Tally{}, err
	}
	i.ID = hex.EncodeToString(hash.Sum(nil)[:idBytes])
	return i.pass(ctx, from, nil)
}

// pass sends all the lines, one request at a time, which keeps each key's in order. hash may be nil.
func (i Import) pass(ctx context.Context, from io.Reader, hash io.Writer) (Tally, error) {
	tally, reader, bytes := Tally{ID: i.ID}, newLineReader(from), uint64(0)
	for {
		first := reader.read + 1
		lines, ended := reader.next()
		if hash != nil {
			hashLines(hash, first, lines)
		}
		// Even an empty file is sent, so that a wrong space or command is refused.
		if err := i.send(ctx, first, lines, &tally); err != nil {
			return tally, err
		}
		bytes += uint64(len(lines))
		if i.Progress != nil {
			i.Progress(i.DryRun, bytes, tally)
		}
		switch {
		case errors.Is(ended, io.EOF):
			return tally, nil
		case errors.Is(ended, errLongLine):
			return tally, &LineError{Line: reader.read + 1, Cause: ended.Error()}
		case ended != nil:
			return tally, fmt.Errorf("cannot read line %d: %w", reader.read+1, ended)
		}
	}
}

func (i Import) send(ctx context.Context, first uint64, lines []byte, tally *Tally) error {
	request := &sharddpb.ImportRequest{
		Space: i.Space, Id: i.ID, Operation: i.Operation, Overwrite: i.Overwrite, KeepGoing: i.KeepGoing, DryRun: i.DryRun,
		Lines: lines, FirstLine: first,
	}
	var response *sharddpb.ImportResponse
	doubt := false
	err := i.Nodes.within(ctx, stallLimit, func(ctx context.Context, data sharddpb.DataClient) (err error) {
		response, err = data.Import(ctx, request)
		doubt = doubt || refusal.From(err) == nil || refusal.Is(err, refusal.Uncertain) || refusal.Is(err, refusal.DiskFull)
		return err
	})
	if err != nil {
		tally.InDoubt = doubt && !i.DryRun
		return err
	}
	tally.Loaded += response.GetLoaded()
	tally.Skipped += response.GetSkipped()
	tally.Existing += response.GetExisting()
	tally.FirstExisting = cmp.Or(tally.FirstExisting, response.GetFirstExisting())
	tally.Failed += uint64(len(response.GetFailed()))
	return i.faults(response)
}

// faults reports the lines that failed, and returns the one that stops the import, if any does.
func (i Import) faults(response *sharddpb.ImportResponse) error {
	for _, fault := range response.GetFailed() {
		failed := &LineError{Line: fault.GetLine(), Cause: fault.GetCause(), Ran: true}
		if !i.KeepGoing {
			return failed
		}
		if i.Failed != nil {
			i.Failed(failed)
		}
	}
	if fault := response.GetUnreadable(); fault != nil {
		return &LineError{Line: fault.GetLine(), Cause: fault.GetCause()}
	}
	return nil
}
