//go:build unix

package doc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/interp"
)

// followTutorial takes every step of the tutorial, with the real go command and the programs that it builds.
func followTutorial(term *terminal) {
	const (
		write   = tutorial + "#write-the-machine"
		test    = tutorial + "#test-it"
		deploy  = tutorial + "#run-three-nodes"
		call    = tutorial + "#call-it-from-go"
		upgrade = tutorial + "#upgrade-it"
	)
	term.install()
	term.ownModule = true
	term.follow(write, 0, "")
	term.save("tickets.go", term.listing(write, 0))
	term.save("ticketd/main.go", term.listing(write, 1))
	term.save("tickets_test.go", term.listing(test, 0))
	term.follow(test, 0, `(?m)^ok\s+example.com/tickets\s+\S+$`)

	serve := strings.Split(strings.TrimSpace(term.script(deploy, 0)), "\n")
	term.run(strings.Join(serve, "\n"), "")
	term.follow(deploy, 1, `"alice"`)
	term.refuse(`shardctl call concerts friday book '{"seat": "A1", "name": "alice"}'`, "the seat is taken")
	term.run("shardctl inspect concerts friday", `(?s)A1.*alice`)

	term.save("buy/main.go", term.listing(call, 0))
	term.interrupt(1)
	term.follow(call, 0, `^\{A2 bob\} <nil>\n$`)
	term.run(serve[0], "")

	term.patch("tickets.go", term.listing(upgrade, 0))
	term.save("close.go", term.listing(upgrade, 1))
	term.follow(upgrade, 0, "")
	for i, command := range serve {
		term.follow(upgrade, 1, "")
		term.interrupt(i + 1)
		term.run(command, "")
	}
	term.follow(upgrade, 1, "")
	term.refuse("shardctl call concerts friday close", "version 2")
	term.follow(upgrade, 2, `"bob"\n$`)
	term.refuse(`shardctl call concerts friday book '{"seat": "A3", "name": "carol"}'`, "sales are closed")
}

// refuse requires a command to fail, and to give that reason.
func (term *terminal) refuse(command, reason string) {
	term.t.Helper()
	term.run("! "+command+" 2>&1", reason)
}

// listing returns one of a section's blocks of Go or of changes to it, counting from 0.
func (term *terminal) listing(section string, index int) string {
	term.t.Helper()
	var listings []string
	for _, b := range parsePage(tutorial, []byte(read(term.t, tutorial))).blocks {
		if b.section == section && (b.language == "go" || b.language == "diff") {
			listings = append(listings, b.text)
		}
	}
	if index >= len(listings) {
		term.t.Fatalf("%s has too few listings", section)
	}
	return listings[index]
}

func (term *terminal) save(name, text string) {
	term.t.Helper()
	file := filepath.Join(term.shell.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
		term.t.Fatal(err)
	}
}

// patch applies a diff whose hunks have no line numbers. Each must fit in exactly one place.
func (term *terminal) patch(name, diff string) {
	term.t.Helper()
	saved, err := os.ReadFile(filepath.Join(term.shell.Dir, name))
	if err != nil {
		term.t.Fatal(err)
	}
	text := string(saved)
	for hunk := range strings.SplitSeq(diff, "@@\n") {
		var before, after string
		for line := range strings.Lines(hunk) {
			if line[0] != '+' {
				before += line[1:]
			}
			if line[0] != '-' {
				after += line[1:]
			}
		}
		if strings.Count(text, before) != 1 {
			term.t.Fatalf("%s does not have exactly one place for:\n%s", name, hunk)
		}
		text = strings.Replace(text, before, after, 1)
	}
	term.save(name, text)
}

// runGo runs a go command that the reader has typed in their own module, with no network.
//
// If that module replaced shardd with the checkout, shardd would have a version, and under -trimpath all of it would be
// compiled again. So the roles are turned round: the command runs in the checkout, with a copy of its go.mod in which
// the reader's module is replaced by their directory. Making that copy stands in for go mod tidy.
func (term *terminal) runGo(ctx context.Context, args []string) error {
	const own = "example.com/tickets"
	shell := interp.HandlerCtx(ctx)
	cmd := exec.CommandContext(ctx, "go", args[0])
	cmd.Dir, cmd.Stdout, cmd.Stderr = root, shell.Stdout, shell.Stderr
	cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off", "SHARDCTL_ENDPOINTS="+shell.Env.Get("SHARDCTL_ENDPOINTS").String())
	switch strings.Join(args, " ") {
	case "mod init " + own:
		cmd.Dir, cmd.Args = shell.Dir, append(cmd.Args, args[1:]...)
	case "mod tidy":
		checkout := read(term.t, "go.mod")
		// A dependency may not ask for a later Go than the main module does.
		term.save("go.mod", "module "+own+regexp.MustCompile(`\ngo .*\n`).FindString(checkout))
		term.save("checkout.mod", checkout+fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", own, shell.Dir))
		term.save("checkout.sum", read(term.t, "go.sum"))
		return nil
	default:
		cmd.Args = append(cmd.Args, "-modfile", filepath.Join(shell.Dir, "checkout.mod"))
		for _, arg := range args[1:] {
			switch {
			case arg == "./...":
				cmd.Args = append(cmd.Args, term.packagesOf(own, shell.Dir)...)
			case strings.Contains(arg, "/"):
				cmd.Args = append(cmd.Args, shell.Dir+"/"+arg)
			default:
				cmd.Args = append(cmd.Args, arg)
			}
		}
	}
	return cmd.Run()
}

// packagesOf names the packages of the module in dir, which are at most one folder deep. A wildcard would make go read
// the go.mod of every dependency, and a build of the checkout downloads only some of those.
func (term *terminal) packagesOf(module, dir string) []string {
	files, err := fs.Glob(os.DirFS(dir), "*/*.go")
	if err != nil {
		term.t.Fatal(err)
	}
	packages := []string{module}
	for _, file := range files {
		packages = append(packages, path.Join(module, path.Dir(file)))
	}
	return slices.Compact(packages)
}
