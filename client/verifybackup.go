package client

import (
	"context"

	"github.com/shardd/shardd/internal/backup"
	sharddpb "github.com/shardd/shardd/proto"
)

// VerifyBackupOptions are the choices of [VerifyBackup].
type VerifyBackupOptions struct {
	// Progress, if set, is called as the work goes on.
	Progress func(Progress)
}

// VerifyBackup reads all of the backup in dir, and returns its manifest. The error names the first
// file that is missing or damaged. It needs no cluster.
func VerifyBackup(ctx context.Context, dir string, options VerifyBackupOptions) (*sharddpb.Manifest, error) {
	manifest, err := backup.ReadManifest(dir)
	if err != nil {
		return nil, err
	}
	_, shards := backup.Plan(manifest.GetSpaces())
	if err := checkFiles(ctx, dir, shards, options.Progress); err != nil {
		return nil, err
	}
	return manifest, nil
}

func checkFiles(ctx context.Context, dir string, shards []backup.Shard, progress func(Progress)) error {
	at := Progress{Step: "checking the files", Total: bytesOf(shards)}
	for _, shard := range shards {
		err := shard.Read(dir, func(_ *sharddpb.Batch, bytes int) error {
			if ctx.Err() != nil {
				return ended(ctx)
			}
			at.Done += uint64(bytes)
			if progress != nil {
				progress(at)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func bytesOf(shards []backup.Shard) (bytes uint64) {
	for _, shard := range shards {
		for _, part := range shard.Parts {
			bytes += part.GetBytes()
		}
	}
	return bytes
}
