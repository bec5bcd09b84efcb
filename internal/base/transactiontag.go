package base

// Tag returns enough of the ID to tell one transaction from another, for showing to others than its client. Whoever has
// the whole ID can commit or abort the transaction, and with it change keys in spaces that are not theirs.
func (id TransactionID) Tag() []byte { return id[:len(id)/2] }
