package statedb

// CheckInPlace fails the DB if its files have been deleted, moved or replaced, and returns its first
// failure. It is safe from any goroutine.
func (db *DB) CheckInPlace() error { return db.store.CheckInPlace() }
