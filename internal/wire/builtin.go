package wire

import "github.com/shardd/shardd/internal/pb"

// Every keyed machine has built-in operations, which carry messages and transactions out. Their names are in
// parentheses, so that no machine's own can clash with them.

// A transaction's client calls these commands, with a pb.TransactionRequest. Like any, they run at most once.
const (
	// OpCall locks its key, and runs one of the machine's operations there.
	OpCall = "(call)"
	// These three are called on the transaction's home.
	OpRenew  = "(renew)"
	OpCommit = "(commit)"
	OpAbort  = "(abort)"
)

// OpCall can also run these, with a pb.Remembered. Both return the reply that an idempotency key has, after a byte that
// says whether it had one.
const (
	OpRecall   = "(recall)"
	OpRemember = "(remember)"
)

// Only nodes call these commands. Each can be repeated or come late with no harm, so none leaves a reply record.
const (
	// OpDeliver runs messages on their receiver, and OpDelivered then deletes them at their sender.
	OpDeliver   = "(deliver)"
	OpDelivered = "(delivered)"
	// OpRetire tells a receiver that a sender has no more for it, and OpRetired has that sender forget the receiver.
	OpRetire  = "(retire)"
	OpRetired = "(retired)"
	// OpAsk asks a home for its decision, OpResolve ends a lock by that, and OpForget deletes a decided record.
	OpAsk     = "(ask)"
	OpResolve = "(resolve)"
	OpForget  = "(forget)"
	// OpRetry and OpDiscard settle a message for an operator.
	OpRetry   = "(retry)"
	OpDiscard = "(discard)"
	// OpImport runs some of an import's lines, with a pb.ImportRows.
	OpImport = "(import)"
)

// OpMessages is the scan with which a node lists the messages that are overdue or have failed.
const OpMessages = "(messages)"

// OpInspect is the query with which a node reads all that is stored at a key, with a pb.InspectArgument.
const OpInspect = "(inspect)"

// BuiltIn reports whether name can only be that of a built-in operation.
func BuiltIn[T ~string | ~[]byte](name T) bool { return len(name) > 0 && name[0] == '(' }

// ForClients reports whether name is a built-in command that any client may call.
func ForClients[T ~string | ~[]byte](name T) bool {
	switch string(name) {
	case OpCall, OpRenew, OpCommit, OpAbort:
		return true
	default:
		return false
	}
}

// ForNodes reports whether name is a built-in command that only a node may call.
func ForNodes[T ~string | ~[]byte](name T) bool {
	switch string(name) {
	case OpDeliver, OpDelivered, OpRetire, OpRetired, OpAsk, OpResolve, OpForget, OpRetry, OpDiscard, OpImport:
		return true
	default:
		return false
	}
}

// Encode packs one of the messages of package pb, which cannot fail.
func Encode(m interface{ MarshalVT() ([]byte, error) }) []byte {
	data, err := m.MarshalVT()
	if err != nil {
		panic("a protobuf message does not encode: " + err.Error())
	}
	return data
}

// The decisions on a transaction, by shorter names.
const (
	Pending   = pb.Decision_DECISION_UNSPECIFIED
	Committed = pb.Decision_DECISION_COMMITTED
	Aborted   = pb.Decision_DECISION_ABORTED
)
