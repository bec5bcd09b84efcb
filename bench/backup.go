package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/shardd/shardd/client"
	sharddpb "github.com/shardd/shardd/proto"
)

// idleSpace holds the shards that a backup copies and no load touches.
const idleSpace = "idle"

func backUp(ctx context.Context, c cluster) error { return c.(archiver).backUp(ctx) }

// disturbedAmongIdle is disturbed, once the shape's idle shards have been made and have gone idle.
func (t *trial) disturbedAmongIdle(ctx context.Context) (measurement, error) {
	if err := t.cluster.(archiver).createIdle(ctx); err != nil {
		return measurement{}, fmt.Errorf("making %d shards: %w", t.row.shape.idleShards, err)
	}
	if err := sleep(ctx, idleWarmUps*t.opts.warmUp); err != nil {
		return measurement{}, err
	}
	return t.disturbed(ctx)
}

func (c *sharddCluster) createIdle(ctx context.Context) error {
	return c.createSpace(ctx, idleSpace, c.shape.idleShards)
}

func (c *sharddCluster) backUp(ctx context.Context) error {
	manifest, err := c.Admin().Backup(ctx, filepath.Join(c.servers.dir, "backup"), client.BackupOptions{})
	if err != nil {
		return fmt.Errorf("backing up: %w", err)
	}
	return checkBackup(manifest, c.shape.shards+c.shape.idleShards)
}

// checkBackup refuses a backup that did less than the row claims, since it would pause writes less.
func checkBackup(manifest *sharddpb.Manifest, shards int) error {
	if !manifest.GetOneMoment() {
		return errors.New("the backup is not of one moment")
	}
	parts := 0
	for _, space := range manifest.GetSpaces() {
		parts += len(space.GetParts())
	}
	if parts < shards {
		return fmt.Errorf("the backup has %d of %d shards", parts, shards)
	}
	return nil
}
