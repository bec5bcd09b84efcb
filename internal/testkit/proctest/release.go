package proctest

import (
	"archive/zip"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// LastRelease is the commit whose nodes and clients must run beside this build's.
const LastRelease = "bffa81f"

// A Release is the source of an earlier commit, in a scratch directory.
type Release struct {
	// root is this module's, and dir holds the release's source and its programs.
	root, dir string
}

// ExtractLastRelease copies LastRelease out of the repository's history into dir, which it makes.
// The working directory must be inside the repository.
func ExtractLastRelease(ctx context.Context, dir string) (*Release, error) {
	root, err := output(ctx, "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("the last release is built from the repository's history: %w", err)
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	r := &Release{root: strings.TrimSuffix(root, "\n"), dir: dir}
	archive, err := output(ctx, "git", "-C", r.root, "archive", "--format=zip", LastRelease)
	if err != nil {
		return nil, fmt.Errorf("cannot read commit %s, which a shallow clone lacks until `git fetch --unshallow`: %w",
			LastRelease, err)
	}
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	return r, os.CopyFS(r.source(), files)
}

func (r *Release) source() string { return filepath.Join(r.dir, "source") }

// Graft puts one of today's directories, named from the module's root, into the release's source.
// Its programs can then be built against the release, as a user's were.
func (r *Release) Graft(dir string) error {
	target := filepath.Join(r.source(), dir)
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	return os.CopyFS(target, os.DirFS(filepath.Join(r.root, dir)))
}

// Build compiles the release's version of a program, and returns its path.
func (r *Release) Build(ctx context.Context, p Program) (string, error) {
	// With -trimpath the build cache serves, although the source is somewhere else each time.
	return p.build(ctx, r.source(), r.dir, "-trimpath")
}
