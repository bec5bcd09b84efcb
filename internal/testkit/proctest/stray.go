package proctest

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/shardd/shardd/internal/testkit/ports"
)

// A Stray is a process that was started by mistake: with a name, a directory or a build that it should
// not have. Unlike a Node it may exit by itself, since refusing to run is often the right answer.
type Stray struct {
	process     *process
	logPath     string
	releasePort func()
}

// Mistake says how a Stray is started.
type Mistake struct {
	Binary, Name string
	// DataDir is a new, empty directory if it is unset.
	DataDir string
	// Address is a free port if it is unset.
	Address string
}

// StartStray starts a process that tries to join the cluster. It runs until KillStrays at the latest.
func (c *Cluster) StartStray(m Mistake) (*Stray, error) {
	dir, err := os.MkdirTemp(c.options.Dir, "stray-"+m.Name+"-")
	if err != nil {
		return nil, err
	}
	s := &Stray{logPath: filepath.Join(dir, "log"), releasePort: func() {}}
	if m.DataDir == "" {
		m.DataDir = filepath.Join(dir, "data")
	}
	if m.Address == "" {
		port, err := ports.Reserve(1)
		if err != nil {
			return nil, err
		}
		m.Address, s.releasePort = port.Address(0), port.Release
	}
	s.process, err = spawn(m.Binary, c.serveArgs(m.Name, m.DataDir, m.Address), nil, s.logPath, func(*os.ProcessState) {})
	if err != nil {
		s.releasePort()
		return nil, fmt.Errorf("cannot start a stray %s: %w", m.Name, err)
	}
	c.strays = append(c.strays, s)
	return s, nil
}

// KillStrays returns once no Stray runs.
func (c *Cluster) KillStrays() {
	for _, s := range c.strays {
		s.process.end(syscall.SIGKILL)
		<-s.process.exited
		s.releasePort()
	}
	c.strays = nil
}

// ExitCode returns the code with which the process has exited, or false while it runs.
func (s *Stray) ExitCode() (code int, exited bool) {
	select {
	case <-s.process.exited:
		return s.process.State().ExitCode(), true
	default:
		return 0, false
	}
}

// LogTail returns the end of what the process has printed.
func (s *Stray) LogTail() string { return logTail(s.logPath) }
