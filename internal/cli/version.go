package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/shardd/shardd/internal/wire"
)

const modulePath = "github.com/shardd/shardd"

// Build describes the running program.
type Build struct {
	// Version is shardd's own, also in a program that only imports it.
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Go       string `json:"go"`
}

// ThisBuild reads what the Go linker recorded.
func ThisBuild() Build {
	build := Build{Version: "(devel)", Protocol: wire.ProtocolVersion, Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath {
				build.Version = cmp.Or(module.Version, build.Version)
			}
		}
	}
	return build
}

func (b Build) String() string {
	return fmt.Sprintf("%s (protocol %d, %s)", b.Version, b.Protocol, b.Go)
}
