package web

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// kind is what a failed request did.
type kind string

const (
	// machineError is a handler's own error or panic. Its writes were undone.
	machineError kind = "machine"
	notApplied   kind = "not_applied"
	// partlyApplied is an import that has stopped after loading some lines.
	partlyApplied kind = "partly_applied"
	// outcomeUnknown has the status that a proxy gives when it loses a reply, which means the same.
	outcomeUnknown kind = "outcome_unknown"
)

// failure is the reply to a request that failed.
type failure struct {
	status  int
	Kind    kind   `json:"error"`
	Message string `json:"message"`
	// Code is why it was not applied.
	Code string `json:"code,omitempty"`
	// These describe a machine's error. Name is the text that it was registered with, if it was.
	Machine  string `json:"machine,omitempty"`
	Name     string `json:"name,omitempty"`
	Panicked bool   `json:"panicked,omitempty"`
	// Index is the call of a transaction that failed so, counting from 0.
	Index *uint32 `json:"index,omitempty"`
	// Line is the one at which an import stopped, counting from 1, and Import is what it had done.
	Line   uint64       `json:"line,omitempty"`
	Import *view.Import `json:"import,omitempty"`
}

func (f *failure) Error() string { return f.Message }

func refuse(status int, code refusal.Code, format string, args ...any) *failure {
	return &failure{status: status, Kind: notApplied, Code: refusal.Name(code), Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

func failureOfMachine(e *sharddpb.MachineError) *failure {
	return &failure{
		status: http.StatusUnprocessableEntity, Kind: machineError, Message: e.GetMessage(),
		Machine: e.GetMachine(), Name: e.GetName(), Panicked: e.GetPanicked(),
	}
}

// failureOf promises that nothing was applied only where a refusal does.
func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	refused := refusal.From(err)
	if refused == nil || refused.GetCode() == refusal.Uncertain {
		return &failure{status: http.StatusGatewayTimeout, Kind: outcomeUnknown,
			Message: err.Error() + "; the command may have been applied: repeat it only with the Idempotency-Key that it had, or check first"}
	}
	return refuse(statusOf(refused.GetCode()), refused.GetCode(), "%s", refused.GetMessage())
}

// failedRead is the error of a request that changes nothing, and whose outcome is therefore never in doubt.
func failedRead(err error) error {
	if refused := refusal.From(err); refused != nil && refused.GetCode() != refusal.Uncertain {
		return refused
	}
	return refusal.New(refusal.Unavailable, "the read did not finish: %v", err)
}

func statusOf(code refusal.Code) int {
	switch code {
	case refusal.Invalid:
		return http.StatusBadRequest
	case refusal.Unauthenticated:
		return http.StatusUnauthorized
	case refusal.Denied:
		return http.StatusForbidden
	case refusal.NotFound, refusal.UnknownOperation:
		return http.StatusNotFound
	case refusal.Conflict, refusal.ConditionFailed, refusal.ChangesNotKept:
		return http.StatusConflict
	case refusal.CursorTooOld, refusal.OtherHistory:
		return http.StatusGone
	case refusal.Busy:
		return http.StatusTooManyRequests
	case refusal.DiskFull:
		return http.StatusInsufficientStorage
	default:
		return http.StatusServiceUnavailable
	}
}

// reply writes body as JSON. If that fails the caller has gone, and there is nobody to tell.
func reply[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = view.Write(w, body)
}
