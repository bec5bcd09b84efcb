package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// BackupOptions are the choices of a backup. The zero value backs up every space.
type BackupOptions struct {
	// Space, if set, is the one space to back up.
	Space string
	// Progress, if set, is called as the work goes on.
	Progress func(Progress)
}

// Backup copies spaces into dir, which must be empty or missing, while they serve. All their keys are copied as they
// were at one moment during the call, with their timers, idempotency keys and messages. A cluster at version 1 has its
// shards read at different moments, and the manifest then says so.
//
// When Backup returns the manifest, the backup is durable. When it fails, which it does if the cluster
// lets it make no progress for a minute, it deletes what it wrote.
func (a *Admin) Backup(ctx context.Context, dir string, options BackupOptions) (*sharddpb.Manifest, error) {
	if a.local() {
		return nil, errOneNode
	}
	writer, err := backup.Create(dir)
	if err != nil {
		return nil, err
	}
	ctx, watch := watchProgress(ctx, options.Progress)
	defer watch.stop()
	c := &copier{client: a.client, writer: writer, watch: watch}
	manifest, err := c.copyAll(ctx, options.Space)
	if err == nil {
		err = writer.Finish(manifest)
	}
	if err != nil {
		return nil, errors.Join(err, writer.Abandon())
	}
	return manifest, nil
}

var errOneNode = errors.New("every shard's leader is needed, so the client cannot be tied to one node: leave out --node, or Config.Node in Go")

// copier makes one backup, a shard at a time, which keeps its load on the cluster low.
type copier struct {
	client *Client
	writer *backup.Writer
	watch  *progressWatch
	// shards is how many were listed. parts and keys count what is in finished files.
	shards, parts, keys uint64
	// decisions is nil unless the backup is of one moment.
	decisions backup.Decisions
}

func (c *copier) copyAll(ctx context.Context, only string) (*sharddpb.Manifest, error) {
	manifest := &sharddpb.Manifest{Started: time.Now().UnixMicro()}
	listed, _, err := ask(ctx, c.client.Admin(), sharddpb.AdminClient.ListBlueprints, &sharddpb.ListBlueprintsRequest{Space: only})
	if err != nil {
		return nil, err
	}
	manifest.Cluster, manifest.OneMoment = listed.GetCluster(), listed.GetCuts()
	if manifest.GetOneMoment() {
		manifest.Spaces, err = c.copyMoment(ctx, listed.GetBlueprints())
		if err == nil && only != "" && len(manifest.GetSpaces()) == 0 {
			err = refusal.New(refusal.NotFound, "space %q has been dropped", only)
		}
		return manifest, err
	}
	for _, blueprint := range listed.GetBlueprints() {
		c.shards += uint64(len(blueprint.GetBoundaries())) + 1
	}
	for _, blueprint := range listed.GetBlueprints() {
		parts, err := c.copySpace(ctx, blueprint.GetSpace())
		if only == "" && codeOf(err) == refusal.NotFound {
			err = c.writer.Remove(parts...) // It was dropped meanwhile.
		} else if err == nil {
			manifest.Spaces = append(manifest.Spaces, &sharddpb.SavedSpace{Blueprint: blueprint, Parts: parts})
		}
		if err != nil {
			return nil, fmt.Errorf("space %q: %w", blueprint.GetSpace().GetName(), err)
		}
	}
	return manifest, nil
}

// copySpace is for a cluster at version 1. It walks positions, not shards: each part starts where the last one ended, whichever shard
// holds that position by then. One that is cut short is thrown away and read again.
func (c *copier) copySpace(ctx context.Context, space *sharddpb.Space) (parts []*sharddpb.Part, err error) {
	for from := []byte(nil); len(parts) == 0 || len(from) > 0; {
		var part *sharddpb.Part
		var fault error
		_, err := c.client.run(ctx, unaryCall{long: true, attempt: func(ctx context.Context, p peer) (err error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			stream, err := sharddpb.NewAdminClient(p.conn).Export(ctx, &sharddpb.ExportRequest{Space: space.GetId(), From: from})
			if err != nil {
				return err
			}
			response, err := stream.Recv()
			if err == nil {
				part, err, fault = c.copyPart(space, response, stream)
			}
			return err
		}})
		if err := errors.Join(err, fault); err != nil {
			return parts, err
		}
		parts, from = append(parts, part), part.GetExtent().GetEnd()
	}
	return parts, nil
}

// copyPart writes a stream, of which response is the start. It keeps apart a broken stream, which another attempt may
// mend, from a fault that it would not.
func (c *copier) copyPart(
	space *sharddpb.Space, response *sharddpb.ExportResponse, stream sharddpb.Admin_ExportClient,
) (part *sharddpb.Part, broken, fault error) {
	extent := response.GetExtent()
	file, fault := c.writer.NewPart(extent)
	if fault != nil {
		return nil, nil, fault
	}
	for ; broken == nil; response, broken = stream.Recv() {
		// What a restore would refuse must not pass for a backup.
		fault = cmp.Or(wire.CheckBatch(response.GetBatch(), wire.SpaceOf(space), extent), c.decisions.Decide(response.GetBatch()))
		if fault == nil {
			part, fault = file.Add(response.GetBatch())
		}
		if fault != nil {
			return nil, nil, errors.Join(fault, file.Abandon())
		}
		c.watch.note(Progress{
			Step: fmt.Sprintf("%d keys copied", c.keys+part.GetKeys()), Done: c.parts, Total: max(c.shards, c.parts+1),
		})
	}
	if errors.Is(broken, io.EOF) {
		part, fault = file.Finish()
		c.parts, c.keys = c.parts+1, c.keys+part.GetKeys()
		return part, nil, fault
	}
	fault = file.Abandon()
	if fault != nil {
		return nil, nil, fault
	}
	return nil, broken, nil
}
