package base

// Address names a key of any space.
type Address struct {
	Space SpaceID
	Key   string
}

// Directory is the spaces that a node knows of, by name. It is replaced and never modified, so any goroutine may read it.
type Directory struct {
	Spaces map[string]Space
	// Keyed has the IDs of those that are not an FSM's.
	Keyed map[SpaceID]bool
	// Complete is set if the node has all that the controller's leader has announced.
	Complete bool
}

// Add puts a space in the directory.
func (d *Directory) Add(s Space) {
	if d.Spaces == nil {
		d.Spaces, d.Keyed = map[string]Space{}, map[SpaceID]bool{}
	}
	d.Spaces[s.Name], d.Keyed[s.ID] = s, !s.FSM
}
