package rpc

import (
	"cmp"
	"context"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/route/pager"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	defaultScanRows = 100
	maxScanRows     = 10_000
	// fullScanBytes is the size at which a reply takes no more rows.
	fullScanBytes = 1 << 20
	// maxScanSearch is for how long one request looks for rows. A prefix may match few keys of a large hashed space,
	// and then the caller gets a short page and a cursor, and not a timeout.
	maxScanSearch = time.Second
)

func (s dataService) Scan(ctx context.Context, request *sharddpb.ScanRequest) (*sharddpb.ScanResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	weight := s.weigh(request.SizeVT() + fullScanBytes)
	if !s.callBudget.TryAcquire(weight) {
		return nil, s.tooManyCalls()
	}
	defer s.callBudget.Release(weight)
	timeout := callTimeout(ctx)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	// A scan's query is checked and converted as a call of it would be.
	query := &sharddpb.CallRequest{
		Space: request.GetSpace(), Operation: request.GetOperation(), Read: request.GetRead(),
		Argument: &sharddpb.CallRequest_Json{Json: request.GetJson()},
	}
	located, err := backend.route(ctx, query)
	if err != nil {
		return nil, err
	}
	space := wire.SpaceOf(located.GetShard().GetSpace())
	if request.GetOperation() != "" && backend.Machines[space.Machine] == nil {
		holder, err := backend.holder(ctx, query, located)
		if err != nil {
			return nil, err
		}
		return passOn[sharddpb.ScanResponse](ctx, backend.Peers, holder, timeout, peer.Reading, request)
	}
	p, err := backend.beginPage(space, request, query)
	if err != nil {
		return nil, err
	}
	return p.fill(ctx, backend.Page, time.Now().Add(min(maxScanSearch, timeout/2)))
}

// scanPage is the reply to one Scan, while it is gathered from the pages of shards.
type scanPage struct {
	space   base.Space
	request route.Request
	// query is nil if the keys are only listed.
	query *sharddpb.CallRequest
	op    *definition.Operation
	limit int

	rows  []*sharddpb.ScanRow
	bytes int
}

func (b *Backend) beginPage(space base.Space, request *sharddpb.ScanRequest, query *sharddpb.CallRequest) (*scanPage, error) {
	scan, err := scanOf(space, request)
	if err != nil {
		return nil, err
	}
	p := &scanPage{space: space, limit: int(cmp.Or(request.GetLimit(), defaultScanRows))}
	p.request = route.Request{Kind: route.Page, Space: space.Name, SpaceID: space.ID, Read: request.GetRead(), Scan: scan}
	switch {
	case request.GetLimit() > maxScanRows:
		return nil, refusal.New(refusal.Invalid, "%d rows were asked for, and the limit for a page is %d: follow the cursor for more", request.GetLimit(), maxScanRows)
	case request.GetOperation() == "" && request.GetJson() != "":
		return nil, refusal.New(refusal.Invalid, "the scan has an argument, and names no query to give it to")
	case request.GetOperation() == "":
		return p, nil
	}
	p.op, err = b.operation(space.Machine, request.GetOperation())
	if err != nil {
		return nil, err
	}
	if !p.op.Query {
		return nil, refusal.New(refusal.Invalid, "%q is a command, and a scan runs only a query; %s", p.op.Name, b.Machines[space.Machine].Offers())
	}
	call, err := decodeCall(query, space.Machine, p.op)
	p.query, p.request.Operation, p.request.Argument = query, call.Operation, call.Argument
	return p, err
}

func scanOf(space base.Space, request *sharddpb.ScanRequest) (*route.Scan, error) {
	keys := machine.Prefix(string(request.GetPrefix()))
	scan := &route.Scan{Start: keys.Start, End: keys.End}
	if request.After != nil {
		scan.After = new(string(request.GetAfter()))
	}
	if request.GetCursor() == "" {
		return scan, nil
	}
	if err := scan.Resume(request.GetCursor()); err != nil {
		return nil, err
	}
	if scan.Space() != space.ID {
		return nil, refusal.New(refusal.Invalid, "the cursor is from another space than %q, or from an earlier one of that name: start again without it", space.Name)
	}
	return scan, nil
}

// fill reads until the reply is full, the scan is done, or it is time to answer.
func (p *scanPage) fill(ctx context.Context, read pager.Func, answerAt time.Time) (*sharddpb.ScanResponse, error) {
	scan := p.request.Scan
	for {
		scan.Limit = p.limit - len(p.rows)
		if err := read(ctx, &p.request).Err; err != nil {
			_, err = failedCall(err)
			return nil, err
		}
		for _, row := range scan.Rows {
			if p.bytes >= fullScanBytes {
				return &sharddpb.ScanResponse{Rows: p.rows, Cursor: scan.CursorAt(p.space.Position(row.Key))}, nil
			}
			p.add(row)
		}
		enough := len(p.rows) >= p.limit || p.bytes >= fullScanBytes || time.Now().After(answerAt)
		if cursor := scan.Cursor(); scan.Done || enough && cursor != "" {
			return &sharddpb.ScanResponse{Rows: p.rows, Cursor: cursor}, nil
		}
	}
}

// add gives a key's own failure a place in its row, so that one bad key does not end the scan.
func (p *scanPage) add(found route.Row) {
	row := &sharddpb.ScanRow{Key: []byte(found.Key)}
	var err error
	switch {
	case found.Err != nil:
		row.Response, err = failedCall(found.Err)
	case p.query != nil:
		row.Response, err = encodeResult(p.query, p.op, found.Result)
	}
	if err != nil {
		row.Refusal = refusal.From(err).Refusal
		row.Refusal.Message = text(row.GetRefusal().GetMessage())
	}
	p.rows, p.bytes = append(p.rows, row), p.bytes+row.SizeVT()
}
