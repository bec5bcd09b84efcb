package calling

import "context"

// WaitReport is told a few times a second how a query stands that has not returned yet. obstacle is
// nil while a leader holds the query until its key changes, and otherwise says what holds it up. It is
// called on the goroutine that made the query.
type WaitReport func(obstacle error)

type waitReportKey struct{}

// WithWaitReport returns a context whose queries, if a client routes them, are reported on.
func WithWaitReport(ctx context.Context, report WaitReport) context.Context {
	return context.WithValue(ctx, waitReportKey{}, report)
}

// WaitReportFrom returns what WithWaitReport put in ctx, or nil.
func WaitReportFrom(ctx context.Context) WaitReport {
	report, _ := ctx.Value(waitReportKey{}).(WaitReport)
	return report
}
