package route

// queue is a list of waiting calls. It is threaded through the calls, so that it allocates nothing
// and an abandoned call leaves at once. Callers bound its length: each waits for its own call.
type queue struct {
	head, tail *Call
	// cause is why the queue is not moving, if it is not.
	cause error
}

func (q *queue) empty() bool { return q.head == nil }

func (q *queue) pushBack(c *Call) { q.link(q.tail, c, nil) }

func (q *queue) pushFront(c *Call) { q.link(nil, c, q.head) }

func (q *queue) link(prev, c, next *Call) {
	c.queue, c.prev, c.next = q, prev, next
	if prev == nil {
		q.head = c
	} else {
		prev.next = c
	}
	if next == nil {
		q.tail = c
	} else {
		next.prev = c
	}
}

func (q *queue) remove(c *Call) {
	if c.prev == nil {
		q.head = c.next
	} else {
		c.prev.next = c.next
	}
	if c.next == nil {
		q.tail = c.prev
	} else {
		c.next.prev = c.prev
	}
	c.queue, c.prev, c.next = nil, nil, nil
}

// list returns the calls in order, for walks that move them.
func (q *queue) list() []*Call {
	var calls []*Call
	for c := q.head; c != nil; c = c.next {
		calls = append(calls, c)
	}
	return calls
}
