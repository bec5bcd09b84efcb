package traces

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// outcome is how something ended, in words that are the platform's or the machine's, and never a caller's.
type outcome struct {
	name string
	// failed is not set for what a client tries again as a matter of course.
	failed bool
	// registered is the text with which a handler's error was registered, if it was.
	registered string
}

func (o outcome) mark(span trace.Span) {
	span.SetAttributes(attribute.String("shardd.outcome", o.name))
	if o.registered != "" {
		span.SetAttributes(attribute.String("error.type", o.registered))
	}
	if o.failed {
		span.SetStatus(codes.Error, o.name)
	}
}

func outcomeOfStatus(status wire.Status) outcome {
	switch status {
	case wire.OK:
		return outcome{name: "ok"}
	case wire.Failed:
		return outcome{name: "failed", failed: true}
	case wire.Panicked:
		return outcome{name: "panicked", failed: true}
	case wire.Invalid:
		return outcome{name: "invalid", failed: true}
	case wire.Waiting:
		return outcome{name: "wait"}
	case wire.WrongShard:
		return outcome{name: "wrong_shard"}
	case wire.Forgotten:
		return outcome{name: "forgotten", failed: true}
	default:
		return outcome{name: "again"}
	}
}

func outcomeOfRefusal(why *sharddpb.Refusal) outcome {
	code := why.GetCode()
	routine := code == refusal.NotLeader || code == refusal.WrongShard || code == refusal.Busy
	return outcome{name: refusal.Name(code), failed: !routine}
}

// outcomeOfStep takes the result of one of a transaction's built-in commands.
func outcomeOfStep(result wire.Result) outcome {
	var reply pb.TransactionReply
	if result.Status != wire.OK || reply.UnmarshalVT(result.Value) != nil {
		return outcomeOfStatus(result.Status)
	}
	if reply.GetKind() == pb.TransactionReply_KIND_DONE {
		return outcomeOfStatus(wire.Status(reply.GetStatus()))
	}
	return outcome{name: strings.ToLower(strings.TrimPrefix(reply.GetKind().String(), "KIND_"))}
}
