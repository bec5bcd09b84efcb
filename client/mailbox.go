package client

import (
	"runtime"
	"sync"

	"github.com/shardd/shardd/internal/waiting"
)

// mailbox passes items from any goroutine to one, a batch at a time. Putting never blocks, so each
// use says what bounds it.
type mailbox[T any] struct {
	// full is raised when the mailbox stops being empty.
	full waiting.Signal

	mu     sync.Mutex
	items  []T
	closed bool
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{full: waiting.NewSignal()} }

// put adds item, unless the mailbox is closed.
func (m *mailbox[T]) put(item T) bool {
	m.mu.Lock()
	if m.closed {
		m.mu.Unlock()
		return false
	}
	m.items = append(m.items, item)
	first := len(m.items) == 1
	m.mu.Unlock()
	if first {
		m.full.Raise()
	}
	return true
}

// take returns all the items, and keeps spent, an earlier batch, for its memory. It yields first:
// the receiver is woken by the first of many senders that are ready to run, and would otherwise
// run ahead of them with a batch of one.
func (m *mailbox[T]) take(spent []T) []T {
	clear(spent)
	runtime.Gosched()
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items = spent[:0]
	return items
}

// close refuses further items. Those already in can still be taken.
func (m *mailbox[T]) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
}
