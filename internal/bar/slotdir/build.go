package slotdir

import (
	"io"
	"os"
	"runtime/debug"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/bar"
)

// ThisBuild returns a hash of the running program's file. Nothing less will do, since a user's handler can be
// mended with no change to any version.
var ThisBuild = sync.OnceValue(func() bar.Build {
	hash := xxhash.New()
	if hashProgram(hash) != nil {
		// A program may be run and not read. What the linker recorded tells at least some builds apart.
		hash.Reset()
		if info, ok := debug.ReadBuildInfo(); ok {
			_, _ = hash.WriteString(info.String()) // A hash takes everything.
		}
	}
	return bar.Build(hash.Sum64())
})

func hashProgram(hash io.Writer) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(hash, file)
	return err
}
