package definition

// Recorder is a Store that notes what a waiting handler reads.
type Recorder interface {
	// Derive notes that the handler depends on the result of a query that takes no argument, and not on the
	// fields from which that is worked out. It returns the Store to read those from.
	Derive(query *Operation) Store
}
