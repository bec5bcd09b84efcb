package compat

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/client"
	sharddpb "github.com/shardd/shardd/proto"
)

// eachAcross runs a test on every set but the first release's, which had no messages or transactions.
func eachAcross(t *testing.T, test func(*testing.T, set)) {
	eachSet(t, func(t *testing.T, set set) {
		if set == "testdata/1" {
			t.Skip("the first release has no work across keys")
		}
		test(t, set.across())
	})
}

// restored returns a node, on dir, that has restored a backup.
func restored(t *testing.T, dir, backup string) *server {
	s := start(t, postConfig(dir), soon)
	s.found()
	must(s.admin().Restore(s.ctx, backup, client.RestoreOptions{}))(t)
	return s
}

func TestDataDirectoryGoesOnWithItsMessagesAndAbortsItsTransaction(t *testing.T) {
	eachAcross(t, func(t *testing.T, set set) {
		dir := set.copy(t, "data")
		start(t, postConfig(dir), soon).wantWorkFinished(dir)
	})
}

func TestBackupGoesOnWithItsMessagesAndAbortsItsTransaction(t *testing.T) {
	eachAcross(t, func(t *testing.T, set set) {
		dir := t.TempDir()
		restored(t, dir, set.path("backup")).wantWorkFinished(dir)
	})
}

func TestDataDirectoryHasIntentsThatCanCommit(t *testing.T) {
	eachAcross(t, func(t *testing.T, set set) { start(t, postConfig(committedData(t, set)), soon).wantCommitted() })
}

func TestBackupHasIntentsThatCanCommit(t *testing.T) {
	eachAcross(t, func(t *testing.T, set set) { restored(t, t.TempDir(), committedBackup(t, set)).wantCommitted() })
}

// wantWorkFinished takes the fixture's work to its end. The node is on dir, and is restarted there when the delay is over.
func (s *server) wantWorkFinished(dir string) {
	s.wantLetters("here", "home")
	s.wantLetters("there", "locked")
	must(insert.Call(s.ctx, s.space("there"), "locked", letter{Text: "free"}))(s.t)
	s.wantLetters("there", "locked", "free")

	s.wantLetters("there", "receiver", "delivered")
	failed := s.failedMessages()
	if len(failed) != 1 || string(failed[0].GetFromKey()) != "sender" || failed[0].GetToSpace() != "there" || failed[0].GetWhy() != errShut.Error() {
		s.t.Fatalf("the failed messages are %v", failed)
	}
	must(openBox.Call(s.ctx, s.space("there"), "receiver", struct{}{}))(s.t)
	s.awaitLetters("there", "receiver", "delivered", "waiting", "behind it")
	check(s.t, s.admin().SettleMessage(s.ctx, &sharddpb.SettleMessageRequest{Id: failed[0].GetId()}))
	s.awaitLetters("there", "receiver", "delivered", "waiting", "behind it", "failed")
	s.kill()

	s = start(s.t, postConfig(dir), later)
	s.awaitLetters("there", "receiver", "delivered", "waiting", "behind it", "failed", "delayed")
	s.wantLetters("here", "told")
}

func (s *server) wantCommitted() {
	s.wantLetters("here", "home", "at home")
	s.wantLetters("there", "locked", "first intent", "second intent")
	s.awaitLetters("here", "told", "from an intent")
}

func (s *server) failedMessages() []*sharddpb.StuckMessage {
	stuck := must(s.admin().Messages(s.ctx, ""))(s.t).GetMessages()
	return slices.DeleteFunc(stuck, func(m *sharddpb.StuckMessage) bool { return !m.GetFailed() })
}

func (s *server) letters(space, key string) []string {
	return must(peek.Call(s.ctx, s.space(space), key, struct{}{}))(s.t)
}

func (s *server) wantLetters(space, key string, want ...string) {
	s.t.Helper()
	if got := s.letters(space, key); !slices.Equal(got, want) {
		s.t.Fatalf("box %q holds %q, want %q", key, got, want)
	}
}

func (s *server) awaitLetters(space, key string, want ...string) {
	s.t.Helper()
	s.eventually("the letters have come", func() bool { return len(s.letters(space, key)) >= len(want) })
	s.wantLetters(space, key, want...)
}
