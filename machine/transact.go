package machine

import "context"

// Transactor runs transactions. A client is one, and so are the clusters of package machinetest.
type Transactor interface {
	// Transact runs f, whose calls through t take effect together if it returns nil, and otherwise not at all. The
	// outcome is as if no other call or transaction had run meanwhile.
	//
	// f may run more than once, so it must leave no trace outside the transaction that a later run does not replace.
	// When one of its calls fails because the transaction has to run again, f only needs to return. It may call from
	// several goroutines, which must have finished when it returns.
	//
	// The error is f's own, or it wraps the client's ErrNotApplied or ErrUnknownOutcome: a limit was passed, or ctx ended.
	Transact(ctx context.Context, f func(t Txn) error) error
}

// Txn is one run of a transaction's function. It is valid until that returns.
type Txn interface {
	// Space returns a Caller for a keyed space. Each call locks its key until the transaction ends, and sees what the
	// transaction has done there so far. A handler's error undoes that call alone. There are no scans.
	Space(name string) Caller
}
