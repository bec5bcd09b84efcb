package main

import (
	"testing"

	sharddpb "github.com/shardd/shardd/proto"
)

func TestABackupMustBeOfOneMomentAndHaveEveryShard(t *testing.T) {
	spaces := []*sharddpb.SavedSpace{{Parts: make([]*sharddpb.Part, 2)}, {Parts: make([]*sharddpb.Part, 3)}}
	whole := &sharddpb.Manifest{OneMoment: true, Spaces: spaces}
	if err := checkBackup(whole, 5); err != nil {
		t.Error(err)
	}
	if checkBackup(whole, 6) == nil {
		t.Error("a backup that lacks a shard passed")
	}
	if checkBackup(&sharddpb.Manifest{Spaces: spaces}, 5) == nil {
		t.Error("a backup of several moments passed")
	}
}
