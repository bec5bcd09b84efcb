// Package txn makes the decisions of a transaction's client. It starts calls on a router and hears of their ends, all on
// the router's goroutine, and does no I/O. Package blocking runs a function on it, and package apply has the shards' side.
//
// These always hold:
//
//   - No other call is sent until the first has made the transaction's record at its home.
//   - A commit is sent only once every call has a known outcome, and it lists every key that they locked.
//   - Once a commit may have been applied, nothing is aborted and the function does not run again.
//   - A function's error counts only if its abort found the record pending. Otherwise its locks may have been gone, and
//     it may have seen keys from different moments.
package txn
