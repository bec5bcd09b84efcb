package load

import (
	"context"
	"net"
	"net/rpc"
)

// Serve lets another process direct driver, until listener is closed. Only orders and tallies
// cross the connection, and no call of the load does.
func Serve(ctx context.Context, listener net.Listener, driver Driver) error {
	server := rpc.NewServer()
	if err := server.RegisterName("Driver", &service{ctx, driver}); err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go server.ServeConn(conn)
	}
}

// nothing is the argument or the result of a method that has none.
type nothing = struct{}

type service struct {
	ctx    context.Context
	driver Driver
}

func (s *service) Open(data Data, _ *nothing) error  { return s.driver.Open(s.ctx, data) }
func (s *service) Start(pace Pace, _ *nothing) error { return s.driver.Start(s.ctx, pace) }
func (s *service) ReadBack(nothing, *nothing) error  { return s.driver.ReadBack(s.ctx) }

func (s *service) Lap(_ nothing, lap **Tally) (err error) {
	*lap, err = s.driver.Lap(s.ctx)
	return err
}

func (s *service) Stop(_ nothing, lap **Tally) (err error) {
	*lap, err = s.driver.Stop(s.ctx)
	return err
}

// Remote is a Driver in a process that has called Serve. Its calls outlast Start's context.
type Remote struct{ client *rpc.Client }

// Dial connects to a Remote.
func Dial(ctx context.Context, address string) (*Remote, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &Remote{rpc.NewClient(conn)}, nil
}

func (r *Remote) Close() error { return r.client.Close() }

func (r *Remote) Open(ctx context.Context, data Data) error  { return order(ctx, r, "Open", data) }
func (r *Remote) Start(ctx context.Context, pace Pace) error { return order(ctx, r, "Start", pace) }
func (r *Remote) ReadBack(ctx context.Context) error         { return order(ctx, r, "ReadBack", nothing{}) }

func (r *Remote) Lap(ctx context.Context) (*Tally, error) {
	return ask[Tally](ctx, r, "Lap", nothing{})
}

func (r *Remote) Stop(ctx context.Context) (*Tally, error) {
	return ask[Tally](ctx, r, "Stop", nothing{})
}

func order[A any](ctx context.Context, r *Remote, method string, argument A) error {
	_, err := ask[nothing](ctx, r, method, argument)
	return err
}

func ask[R, A any](ctx context.Context, r *Remote, method string, argument A) (*R, error) {
	result := new(R)
	select {
	case call := <-r.client.Go("Driver."+method, argument, result, nil).Done:
		return result, call.Error
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
