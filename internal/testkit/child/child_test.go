//go:build unix

package child

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestEachRunAppendsToTheLogAndTellsHowItEnded(t *testing.T) {
	t.Setenv("CHILD_SETTING", "leaked")
	log := filepath.Join(t.TempDir(), "log")
	for range 2 {
		cmd := exec.Command("sh", "-c", `echo "out$CHILD_SETTING"; echo err >&2; exit 3`)
		cmd.Env = EnvironWithout("CHILD_")
		p, err := StartLogged(cmd, log)
		if err != nil {
			t.Fatal(err)
		}
		if err := p.Wait(); err == nil || p.State().ExitCode() != 3 {
			t.Errorf("it ended with %v", err)
		}
	}
	if text, err := os.ReadFile(log); string(text) != "out\nerr\nout\nerr\n" {
		t.Errorf("the log has %q: %v", text, err)
	}
}

func TestKillWaitsAndCanBeRepeated(t *testing.T) {
	p, err := Start(exec.Command("sleep", "60"))
	if err != nil {
		t.Fatal(err)
	}
	p.Kill()
	select {
	case <-p.Exited():
	default:
		t.Error("Kill returned before the process was gone")
	}
	p.Kill()
	if err := p.Signal(os.Interrupt); err != nil || p.State().Exited() {
		t.Errorf("it ended with %v, and a late signal gave %v", p.State(), err)
	}
}

func TestMissingProgramIsAnError(t *testing.T) {
	if _, err := Start(exec.Command(filepath.Join(t.TempDir(), "missing"))); err == nil {
		t.Error("it started")
	}
}
