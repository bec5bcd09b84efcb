package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/wire"
)

const modulePath = "github.com/shardd/shardd"

// release is the version of an archive, which deploy/archive.sh has the linker set. Go records a
// version itself, but only in a build from a module proxy or a Git checkout.
var release string

// Build describes the running program.
type Build struct {
	// Version is shardd's own, also in a program that only imports it.
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Go       string `json:"go"`
}

// thisBuild reads what the Go linker recorded.
func thisBuild() Build {
	build := Build{Version: "(devel)", Protocol: wire.ProtocolVersion, Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath {
				build.Version = cmp.Or(module.Version, build.Version)
			}
		}
	}
	build.Version = cmp.Or(release, build.Version)
	return build
}

func (b Build) String() string {
	return fmt.Sprintf("%s (protocol %d, %s)", b.Version, b.Protocol, b.Go)
}

// AddVersion gives root, which is a Group, a version command and a --version flag. Both call show.
func AddVersion(root *cobra.Command, show func(*cobra.Command, Build) error) {
	const short = "the versions of the build, its protocol and Go"
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print " + short,
		Args:  ArgsFromUse,
		RunE:  func(cmd *cobra.Command, _ []string) error { return show(cmd, thisBuild()) },
	})
	asked, otherwise := root.Flags().Bool("version", false, "print "+short), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *asked {
			return show(cmd, thisBuild())
		}
		return otherwise(cmd, args)
	}
}
