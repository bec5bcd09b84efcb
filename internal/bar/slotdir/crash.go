package slotdir

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
)

// crashTakers is the directories that get the process's crash output. It is global because Go's setting is: there
// is one file for the whole process, so the nodes in it each have a hard link to that.
var crashTakers struct {
	sync.Mutex
	dirs []*Dir
}

// TakeCrashOutput has Go copy what it prints in a crash to the directory, until ReleaseCrashOutput. It replaces any
// file that the program has given to debug.SetCrashOutput.
func (d *Dir) TakeCrashOutput() (err error) {
	crashTakers.Lock()
	defer crashTakers.Unlock()
	if len(crashTakers.dirs) > 0 {
		err = os.Link(crashTakers.dirs[0].crashPath(), d.crashPath())
	} else {
		err = setCrashOutput(d.crashPath())
	}
	if err == nil {
		crashTakers.dirs = append(crashTakers.dirs, d)
	}
	return err
}

func (d *Dir) crashPath() string { return filepath.Join(d.path, crashFile) }

func setCrashOutput(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	return debug.SetCrashOutput(file, debug.CrashOptions{})
}

// ReleaseCrashOutput undoes TakeCrashOutput, if that was called.
func (d *Dir) ReleaseCrashOutput() error {
	crashTakers.Lock()
	defer crashTakers.Unlock()
	i := slices.Index(crashTakers.dirs, d)
	if i < 0 {
		return nil
	}
	crashTakers.dirs = slices.Delete(crashTakers.dirs, i, i+1)
	if len(crashTakers.dirs) > 0 {
		return nil
	}
	return debug.SetCrashOutput(nil, debug.CrashOptions{})
}
