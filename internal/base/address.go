package base

// Address names a key of any space.
type Address struct {
	Space SpaceID
	Key   string
}

// Directory is the spaces that a node knows of, by name. It is replaced and never modified, so any goroutine may read it.
type Directory struct {
	Spaces map[string]Space
	// Complete is set if the node has all that the controller's leader has announced.
	Complete bool
}
