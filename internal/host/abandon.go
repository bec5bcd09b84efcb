package host

// Abandon answers every request that the host still holds. It follows Shutdown, when the process
// goes on without the host. No Flush comes after it, so nothing is deleted.
func (h *Host) Abandon() { h.each(func(s *slot) { s.Remove(false) }) }
