package snapshot

import "github.com/shardd/shardd/internal/storage/statedb"

// View returns the view itself, for a reader who takes it key by key. It is good until s is closed.
func (s *Source) View() *statedb.Export { return s.export }
