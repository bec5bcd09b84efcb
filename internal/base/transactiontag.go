package base

import "crypto/sha256"

// Tag returns enough of the ID to tell one transaction from another, for showing to others than its client. Whoever has
// the whole ID can commit or abort the transaction, and with it change keys in spaces that are not theirs.
func (id TransactionID) Tag() []byte { return id[:len(id)/2] }

// Voucher returns what an export's reader shows to be given the transaction's pending writes. It gets one only for a
// transaction that has committed. The voucher cannot be made from the tag, and does not give the ID away.
func (id TransactionID) Voucher() []byte {
	sum := sha256.Sum256(id[:])
	return sum[:len(id)/2]
}
