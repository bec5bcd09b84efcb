package statedb

import "github.com/shardd/shardd/internal/pb"

// Standing returns what the node has stored about recoveries, which is empty if it has seen none.
func (db *DB) Standing() (*pb.Standing, error) {
	key, standing := []byte{standingPrefix}, new(pb.Standing)
	value, _, err := db.store.Get(db.store.Pebble, key)
	if err == nil && standing.UnmarshalVT(value) != nil {
		err = db.store.Check(malformed(key))
	}
	return standing, err
}

// PutStanding replaces the node's standing.
func (b *Batch) PutStanding(standing *pb.Standing) {
	value, err := standing.MarshalVT()
	b.note(err)
	b.note(b.batch.Set([]byte{standingPrefix}, value, nil))
}
