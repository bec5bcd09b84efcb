package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"
)

const (
	reportFile = "report.md"
	chartFile  = "latency.svg"
)

// run goes on past a system that does not build and a run that fails. It prints the report even if
// ctx ends, and then returns all errors.
func run(ctx context.Context, opts *options, stdout io.Writer) error {
	if err := errors.Join(os.MkdirAll(opts.dir, 0o755), os.MkdirAll(opts.out, 0o755)); err != nil {
		return err
	}
	unbuilt, hardware, all := buildAll(ctx, opts), describeHardware(opts.dir), results{}
	var failures []error
	for _, r := range opts.rows {
		// The systems take turns, so that a change in the machine's speed falls on all of them.
		for i := range r.runs {
			for _, s := range opts.systems {
				if !r.runsOn(s) || ctx.Err() != nil || all[cell{r.id, s.name()}].failure != nil {
					continue
				}
				start, m, err := time.Now(), measurement{}, unbuilt[binaryName(s)]
				if err == nil {
					m, err = runTrial(ctx, opts, r, s)
				}
				if ctx.Err() != nil {
					break // an interrupted run says nothing of the system
				}
				label := fmt.Sprintf("%s on %s, run %d of %d (%.0f s)", r.id, s.name(), i+1, r.runs, time.Since(start).Seconds())
				if all.add(r, s, m, err); err != nil {
					log.Printf("%s: failed: %v", label, err)
					failures = append(failures, fmt.Errorf("%s: %w", label, err))
				} else {
					log.Printf("%s: %s", label, describe(m, r.figures()))
				}
				failures = append(failures, save(opts, hardware, all))
			}
		}
	}
	_, err := io.WriteString(stdout, report(opts, hardware, all))
	return errors.Join(append(failures, err, ctx.Err())...)
}

// buildAll returns the outcome of each server's build, by its name.
func buildAll(ctx context.Context, opts *options) map[string]error {
	outcomes := map[string]error{}
	for _, s := range opts.systems {
		if _, done := outcomes[binaryName(s)]; !done {
			log.Printf("building %s", binaryName(s))
			outcomes[binaryName(s)] = s.build(ctx, binaryPath(opts, s))
		}
	}
	return outcomes
}

func binaryPath(opts *options, s system) string { return filepath.Join(opts.dir, binaryName(s)) }

// save writes the results so far.
func save(opts *options, hardware string, all results) error {
	err := os.WriteFile(filepath.Join(opts.out, reportFile), []byte(report(opts, hardware, all)), 0o644)
	if curves := curves(opts, all); len(curves) > 0 {
		err = errors.Join(err, os.WriteFile(filepath.Join(opts.out, chartFile), []byte(chart(curves)), 0o644))
	}
	return err
}
