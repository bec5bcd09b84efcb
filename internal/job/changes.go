package job

import (
	"cmp"

	"github.com/shardd/shardd/internal/storage/statedb"
)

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
