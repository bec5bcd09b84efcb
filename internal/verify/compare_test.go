package verify

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// unreadable stands for a replica whose pages cannot be opened.
const unreadable = "?"

// pagesOf gives each byte of contents as the digest of one key, on a page of its own. A space is a missing key.
func pagesOf(contents string) (Pages, error) {
	if contents == unreadable {
		return Pages{}, errors.New("it is down")
	}
	at := -1
	return Pages{Next: func() (*pb.DigestPage, error) {
		at++
		switch {
		case at == len(contents):
			return &pb.DigestPage{State: &pb.ShardState{}}, nil
		case contents[at] == ' ':
			return &pb.DigestPage{}, nil
		}
		row := &pb.DigestRow{Kind: pb.DigestRow_KIND_KEY, Name: []byte{'0' + byte(at)}, Digest: uint64(contents[at])}
		return &pb.DigestPage{Rows: []*pb.DigestRow{row}}, nil
	}}, nil
}

func TestOnlyAMajorityOfAllReplicasCanBlameOne(t *testing.T) {
	config := base.Config{Voters: []base.Member{{Node: 1}, {Node: 2}, {Node: 3}}}
	for contents, want := range map[[3]string]string{
		{"abc", "abc", "abc"}:      "SAME SAME SAME",
		{"abc", "axy", "abc"}:      "SAME DIFFERS1 SAME",
		{"ab ", "abc", "abc"}:      "DIFFERS2 SAME SAME",
		{"abc", "xbc", "ybc"}:      "DISPUTED0 DISPUTED0 DISPUTED0",
		{"abc", "abc", unreadable}: "SAME SAME UNCHECKED",
		{"abc", "abx", unreadable}: "DISPUTED2 DISPUTED2 UNCHECKED",
	} {
		all := Replicas(config, func(node base.NodeID) string { return fmt.Sprint(node) }, nil)
		for i, r := range all {
			_ = r.Open(func() (Pages, error) { return pagesOf(contents[i]) })
		}
		var keys atomic.Uint64
		Compare(base.Space{}, all, &keys)
		verdicts, _ := Verdicts(all, nil)
		var got []string
		for _, v := range verdicts {
			got = append(got, strings.TrimPrefix(v.GetVerdict().String(), "VERDICT_")+string(v.GetKey()))
		}
		if strings.Join(got, " ") != want || keys.Load() != 3 {
			t.Errorf("%q gave %v after %d keys, want %s after 3", contents, got, keys.Load(), want)
		}
	}
}
