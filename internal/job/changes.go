package job

import (
	"cmp"

	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/statedb"
	sharddpb "github.com/shardd/shardd/proto"
)

// Following is an ask for changes that a leader holds, and then its answer.
type Following struct {
	Token uint64
	Ask   *sharddpb.ChangesAsk
	// Answer is zero if the shard has not changed.
	Answer changes.Answer
}

func (r *Read) readChanges(j *Run, db *statedb.DB) (err error) {
	ask := r.Parcel.GetWatch().GetChanges()
	if ask.GetSurvey() {
		r.Began = cmp.Or(r.Began, j.Shard.Meta().Revision)
		r.Locked, err = j.Shard.AwaitsTransaction(db, ask, r.Began)
	}
	if err == nil && !r.Locked {
		r.Changes, err = j.Shard.ReadChanges(db, ask, j.Now, j.Feeding)
	}
	return err
}

// serveFollowers tells those that it has no room for to ask again.
func (j *Run) serveFollowers(db *statedb.DB) (err error) {
	answered := 0
	for i := 0; i < len(j.Followers) && err == nil; i++ {
		switch f := &j.Followers[i]; {
		case base.Revision(f.Ask.GetRevision()) == j.Shard.Meta().Revision:
		case answered >= maxAnswerBytes:
			f.Answer.Refused = refusal.New(refusal.Busy, "shard %d has more readers of changes than it can answer at once", j.Group)
		default:
			f.Answer, err = j.Shard.ReadChanges(db, f.Ask, j.Now, j.Feeding)
			answered += len(f.Answer.Page.GetChanges())
		}
	}
	return err
}
