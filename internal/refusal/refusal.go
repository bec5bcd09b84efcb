package refusal

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sharddpb "github.com/shardd/shardd/proto"
)

// Code is a refusal's kind. The protocol's Refusal.Code says what each one means.
type Code = sharddpb.Refusal_Code

// The protocol's codes, by shorter names.
const (
	NotLeader        = sharddpb.Refusal_CODE_NOT_LEADER
	WrongShard       = sharddpb.Refusal_CODE_WRONG_SHARD
	Busy             = sharddpb.Refusal_CODE_BUSY
	Unavailable      = sharddpb.Refusal_CODE_UNAVAILABLE
	Uncertain        = sharddpb.Refusal_CODE_UNCERTAIN
	Invalid          = sharddpb.Refusal_CODE_INVALID
	NotFound         = sharddpb.Refusal_CODE_NOT_FOUND
	UnknownOperation = sharddpb.Refusal_CODE_UNKNOWN_OPERATION
	Conflict         = sharddpb.Refusal_CODE_CONFLICT
	ConditionFailed  = sharddpb.Refusal_CODE_CONDITION_FAILED
	Uninitialised    = sharddpb.Refusal_CODE_UNINITIALISED
	Foreign          = sharddpb.Refusal_CODE_FOREIGN
	DiskFull         = sharddpb.Refusal_CODE_DISK_FULL
	Banned           = sharddpb.Refusal_CODE_BANNED
	Unauthenticated  = sharddpb.Refusal_CODE_UNAUTHENTICATED
	Denied           = sharddpb.Refusal_CODE_DENIED
	ChangesNotKept   = sharddpb.Refusal_CODE_CHANGES_NOT_KEPT
	CursorTooOld     = sharddpb.Refusal_CODE_CURSOR_TOO_OLD
	OtherHistory     = sharddpb.Refusal_CODE_OTHER_HISTORY
)

// Error is a refusal.
type Error struct{ *sharddpb.Refusal }

// New returns a refusal whose message names the cause and, where there is one, the remedy.
func New(code Code, format string, args ...any) *Error {
	return &Error{&sharddpb.Refusal{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func (e *Error) Error() string { return e.GetMessage() }

// GRPCStatus lets a gRPC handler return e as it is.
func (e *Error) GRPCStatus() *status.Status {
	plain := status.New(grpcCode(e.GetCode()), e.GetMessage())
	if detailed, err := plain.WithDetails(e.Refusal); err == nil {
		return detailed
	}
	return plain
}

// From returns the refusal in err, whether it was made here or came over gRPC, or nil.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	for _, detail := range status.Convert(err).Details() {
		if r, ok := detail.(*sharddpb.Refusal); ok {
			return &Error{r}
		}
	}
	return nil
}

// Is reports whether err is a refusal with that code.
func Is(err error, code Code) bool {
	refused := From(err)
	return refused != nil && refused.GetCode() == code
}

// Name returns a code as JSON replies and metrics spell it, such as "not_leader".
func Name(code Code) string { return strings.ToLower(strings.TrimPrefix(code.String(), "CODE_")) }

func grpcCode(code Code) codes.Code {
	switch code {
	case Invalid, UnknownOperation:
		return codes.InvalidArgument
	case NotFound:
		return codes.NotFound
	case Conflict, ConditionFailed, Uninitialised, Foreign, Banned, ChangesNotKept, CursorTooOld, OtherHistory:
		return codes.FailedPrecondition
	case Busy, DiskFull:
		return codes.ResourceExhausted
	case Unauthenticated:
		return codes.Unauthenticated
	case Denied:
		return codes.PermissionDenied
	case Uncertain:
		return codes.Unknown
	default:
		return codes.Unavailable
	}
}

// NeedsV2 refuses what a cluster cannot do before it has been raised to version 2.
func NeedsV2(what string) *Error {
	return New(Conflict, "%s needs cluster version 2: once every node has the new build, run \"shardctl upgrade --cluster\"", what)
}
