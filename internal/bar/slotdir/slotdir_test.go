package slotdir

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/shardd/shardd/internal/bar/slot"
	"github.com/shardd/shardd/internal/pb"
)

func recurse(depth int) {
	if depth >= 0 {
		held = nil
		recurse(depth + 1)
	}
}

var held []byte

// endings are the ways in which a process ends while a handler runs.
var endings = map[string]func(){
	"overflow": func() { debug.SetMaxStack(1 << 20); recurse(0) },
	"fatal":    func() { new(sync.Mutex).Unlock() },
	"exit":     func() { os.Exit(3) },
	"kill":     func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL); select {} },
	"quit": func() {
		for _ = syscall.Kill(os.Getpid(), syscall.SIGQUIT); ; {
			held = nil
		}
	},
	"elsewhere": func() { go panic("in no handler"); select {} },
	"memory": func() {
		// The limit is on addresses, and the one allocation is past it, so no memory is ever used.
		if syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: 4 << 30, Max: 4 << 30}) != nil || runtime.GOOS != "linux" {
			os.Exit(3)
		}
		held = make([]byte, 8<<30)
	},
}

// die runs in a process of its own, in which three appliers are in a handler, waiting in one, and idle.
func die(t *testing.T, path, ending string) {
	// Another node of the process takes the crash output first, and stops first.
	other, otherErr := Create(path+"-other", 1, 9)
	dir, err := Create(path, 5, 9)
	if err := errors.Join(otherErr, err, other.TakeCrashOutput(), dir.TakeCrashOutput(), other.ReleaseCrashOutput()); err != nil {
		t.Fatal(err)
	}
	enter := func(operation string) *slot.Slot {
		s, err := dir.NewSlot()
		if err != nil {
			panic(err)
		}
		s.Place(2, 3, 0)
		s.Begin(operation, false, []byte("k"))
		return s
	}
	var others sync.WaitGroup
	others.Go(func() { enter("done").End() })
	others.Wait()
	others.Go(func() { enter("innocent") })
	others.Wait()
	enter("guilty")
	endings[ending]()
}

func TestNextStartFindsTheCallsThatAProcessDiedIn(t *testing.T) {
	if ending := os.Getenv("ENDING"); ending != "" {
		die(t, os.Getenv("SLOTS"), ending)
	}
	for ending := range endings {
		t.Run(ending, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "handlers")
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNextStartFinds")
			cmd.Env = append(os.Environ(), "ENDING="+ending, "SLOTS="+path)
			if out, err := cmd.CombinedOutput(); err == nil {
				t.Fatalf("the process lived: %s", out)
			}
			remains, err := Read(path)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, incident := range remains.Incidents(1, 100) {
				if incident.GetId().GetBoot() != 5 || incident.GetSuspect().GetBuild() != 9 || string(incident.GetSuspect().GetKey()) != "k" {
					t.Errorf("the incident is %v", incident)
				}
				got = append(got, incident.GetSuspect().GetOperation()+" "+incident.GetHarm().String())
			}
			want := []string{"innocent " + pb.Harm_HARM_DEATH.String(), "guilty " + pb.Harm_HARM_DEATH.String()}
			if ending == "overflow" || ending == "fatal" {
				want = []string{"guilty " + pb.Harm_HARM_CRASH.String()}
			}
			if !slices.Equal(got, want) {
				t.Errorf("found %q, want %q. The crash output is:\n%.2000s", got, want, remains.CrashOutput)
			}
		})
	}
}

func TestDamagedSlotsAccuseNobody(t *testing.T) {
	memory := make([]byte, slot.Bytes)
	slot.New(memory, slot.Owner{}).Begin("op", false, []byte("k"))
	slots := [][]byte{nil, memory[:100], slices.Repeat([]byte{0xff}, slot.Bytes), slices.Concat(memory[:8], slices.Repeat([]byte{0xff}, slot.Bytes))}
	if found := (slot.Remains{Slots: slots}).Incidents(1, 0); len(found) > 0 {
		t.Fatalf("found %v", found)
	}
}

func BenchmarkNote(b *testing.B) {
	dir, err := Create(filepath.Join(b.TempDir(), "handlers"), 1, 1)
	if err != nil {
		b.Fatal(err)
	}
	defer dir.Close()
	s, err := dir.NewSlot()
	if err != nil {
		b.Fatal(err)
	}
	key := []byte("account/0123456789")
	for b.Loop() {
		s.Place(2, 3, 0)
		s.Begin("deposit", false, key)
		s.End()
	}
}
