package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

func main() {
	only := flag.String("only", "", "the mutants to try, by name and with commas between; all if empty")
	root := flag.String("root", ".", "the module's directory")
	flag.Parse()
	if err := run(*root, *only); err != nil {
		if !errors.Is(err, errNotAllCaught) {
			fmt.Fprintln(os.Stderr, "mutants:", err)
		}
		os.Exit(1)
	}
}

var errNotAllCaught = errors.New("not all mutants were caught")

func run(root, only string) error {
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	r, err := newRunner(root, chosen)
	if err != nil {
		return err
	}
	defer r.close()
	// A check that fails anyway would catch anything.
	if err := r.passUnchanged(); err != nil {
		return err
	}
	fmt.Println("the checks pass with no mutant")

	var mu sync.Mutex
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	caught := 0
	for _, m := range chosen {
		workers.Go(func() error {
			failure, err := r.try(m)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				fmt.Printf("ERROR     %s: %v\n", m.name, err)
			case failure == "":
				fmt.Printf("SURVIVED  %s: add a test that catches it\n", m.name)
			default:
				caught++
				fmt.Printf("caught    %s\n          by %s\n", m.name, failure)
			}
			return nil
		})
	}
	_ = workers.Wait() // each has printed its own outcome
	fmt.Printf("%d of %d caught\n", caught, len(chosen))
	if caught < len(chosen) {
		return errNotAllCaught
	}
	return nil
}

func choose(only string) ([]mutant, error) {
	all := mutants()
	names := strings.FieldsFunc(strings.ToLower(only), func(r rune) bool { return r == ',' || r == ' ' })
	if len(names) == 0 {
		return all, nil
	}
	var chosen []mutant
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		i := slices.IndexFunc(all, func(m mutant) bool { return m.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no mutant %q: they are listed by subject in the files of tests/mutants", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
