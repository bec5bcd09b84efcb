// Package lock is the built-in lock machine. Each key of its space is one lock, which is held for a
// time to live (TTL) that renewing starts again. It is written with the public SDK alone.
//
//	locks := lock.NewLocks(c.Space("lock"))
//	err := locks.Run(ctx, "report", 10*time.Second, func(ctx context.Context, token uint64) error {
//		return write(ctx, token) // ctx ends if the lock is lost
//	})
//
// # Fencing
//
// No lock can stop a holder that was paused past its TTL from acting when it wakes. So each holder
// gets a token above all earlier ones of that lock. Send it with every request to what the lock
// guards, and have that refuse a token below the highest that it has seen.
//
// # Waiting
//
// Waiters get the lock in the order in which they joined its queue. If a free lock is not taken
// within a second, the waiters have two more to answer a roll call, and those that do not lose their
// places. So dead waiters, however many, cost about three seconds. A live one that missed the call
// joins again at the back.
//
// # Calls in JSON
//
//	operation  argument                     result
//	acquire    {"ttl": "10s"}               the token, or the error "lock is held"
//	renew      the token                    {}
//	release    the token                    {}
//	status     none                         {"token": 7, "waiters": 2}
//	queue      {"ttl": "10s", "ticket": 0}  {"token": 7}, or else {"ticket": 5}
//	await      the ticket                   {}, once it is time to call queue with that ticket
//	leave      the ticket                   {}
package lock
