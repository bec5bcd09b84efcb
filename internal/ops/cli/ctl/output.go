package ctl

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
)

// output prints a command's results, in the format that was asked for.
type output struct {
	stdout, stderr io.Writer
	json           bool
	// terminal is set if stdout is one.
	terminal bool
}

func (g *globals) output(cmd *cobra.Command) output {
	stdout := cmd.OutOrStdout()
	return output{stdout: stdout, stderr: cmd.ErrOrStderr(), json: g.format.String() == "json", terminal: isTerminal(stdout)}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// result prints v as JSON, or else a line of text.
func (o output) result(v any, format string, args ...any) error {
	if o.json {
		return view.Write(o.stdout, v)
	}
	_, err := fmt.Fprintln(o.stdout, cli.Escape(fmt.Sprintf(format, args...)))
	return err
}

// value prints a user's bytes. Unless raw, it adds a newline, and escapes what a terminal would obey.
func (o output) value(value []byte, raw bool) error {
	end := "\n"
	if raw {
		end = ""
	} else if o.terminal {
		value = []byte(cli.EscapeLines(string(value)))
	}
	_, err := fmt.Fprintf(o.stdout, "%s%s", value, end)
	return err
}

// note tells the user something that is not a result.
func (o output) note(format string, args ...any) {
	_, _ = fmt.Fprintln(o.stderr, cli.Escape(fmt.Sprintf(format, args...)))
}

// row is a view that can also be a line of a table.
type row interface{ cells() []any }

// list prints items as a JSON array, or as a table with these columns. In place of an empty table
// it notes ifEmpty.
func list[T any, R row](o output, items []T, of func(T) R, columns, ifEmpty string) error {
	views := view.List(items, of)
	if o.json {
		return view.Write(o.stdout, views)
	}
	if len(views) == 0 {
		o.note("%s", ifEmpty)
	}
	t := newTable(o.stdout, columns)
	for _, v := range views {
		t.add(v.cells()...)
	}
	return t.flush()
}

// table aligns the rows that are added between flushes. A write's error comes from flush.
type table struct {
	out     *bufio.Writer
	aligner *tabwriter.Writer
	// header goes before the first row.
	header string
}

// newTable takes the columns' names with spaces between, or none for a table with no header.
func newTable(w io.Writer, columns string) *table {
	out := bufio.NewWriter(w)
	return &table{out, tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), strings.ReplaceAll(columns, " ", "\t")}
}

func (t *table) add(cells ...any) {
	if t.header != "" {
		_, _ = fmt.Fprintln(t.aligner, t.header)
		t.header = ""
	}
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if names, ok := cell.([]string); ok {
			cell = strings.Join(names, ",")
		}
		texts[i] = cmp.Or(cli.Escape(fmt.Sprint(cell)), "-")
	}
	_, _ = fmt.Fprintln(t.aligner, strings.Join(texts, "\t"))
}

func (t *table) flush() error {
	if err := t.aligner.Flush(); err != nil {
		return err
	}
	return t.out.Flush()
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func byteSize(n uint64) string {
	if n < 1024 {
		return fmt.Sprintf("%dB", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%ciB", size, units[0])
}
