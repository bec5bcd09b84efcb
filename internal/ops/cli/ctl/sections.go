package ctl

import "fmt"

// section is one of several tables that a command prints.
type section struct {
	columns string
	rows    [][]any
}

// sections prints those that have rows, each after an empty line.
func (o output) sections(all ...section) error {
	for _, s := range all {
		if len(s.rows) == 0 {
			continue
		}
		t := newTable(o.stdout, s.columns)
		_, _ = fmt.Fprintln(t.out) // An error comes from flush.
		for _, row := range s.rows {
			t.add(row...)
		}
		if err := t.flush(); err != nil {
			return err
		}
	}
	return nil
}
