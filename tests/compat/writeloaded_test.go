package compat

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/testkit/otlptest"
	sharddpb "github.com/shardd/shardd/proto"
)

// TestWriteFixturesOfImportsAndTraces is not parallel, and must come after TestWriteFixtures, which empties the set.
func TestWriteFixturesOfImportsAndTraces(t *testing.T) {
	if !*write {
		t.Skip("the fixtures are written only with -write")
	}
	// Only a node that exports traces puts one in a message.
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", otlptest.Start(t).URL+"/v1/traces")
	loaded, dir := current.loaded(), t.TempDir()
	check(t, os.RemoveAll(string(loaded)))
	s := start(t, postConfig(dir), written)
	s.found()
	s.finish(s.admin().CreateSpace(s.ctx, &sharddpb.CreateSpaceRequest{Name: "here", Machine: postbox.Name()}))
	s.runImports()
	traced := client.WithTrace(s.ctx, "00-"+traceID+"-00f067aa0ba902b7-01", traceState)
	must(mail.Call(traced, s.space("here"), "sender", letter{Space: "here", Key: "receiver", Text: "traced", Delay: time.Hour}))(t)
	must(s.admin().Backup(s.ctx, loaded.path("backup"), client.BackupOptions{}))(t)
	must(s.admin().Verify(s.ctx, &sharddpb.VerifyRequest{Shard: s.shards("here")[0].GetId()}, nil))(t) // It checkpoints.
	s.kill()
	// Opening the directory moves what the write-ahead files hold into tables.
	withDisk(t, dir, func(*disk.Disk, []disk.Replica) {})
	check(t, os.RemoveAll(filepath.Join(dir, "staging")))
	check(t, os.RemoveAll(filepath.Join(dir, "handlers")))
	check(t, os.CopyFS(loaded.path("data"), os.DirFS(dir)))
	check(t, os.WriteFile(current.path("traces.txt"), []byte(packedTraces()), 0o644))
}
