package statedb

// SetUrgent says whether the disk is nearly full, so that the space of what is deleted must return at once.
func (db *DB) SetUrgent(urgent bool) { db.store.SetUrgent(urgent) }
