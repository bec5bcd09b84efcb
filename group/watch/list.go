package watch

// list is a queue whose members can leave from any place. The zero value is empty.
type list[T any] struct{ first, last *link[T] }

// link is a value's place in at most one list.
type link[T any] struct {
	value      T
	in         *list[T]
	prev, next *link[T]
}

func (l *list[T]) empty() bool { return l.first == nil }

// pushBack moves k to the back of l, from wherever it is.
func (l *list[T]) pushBack(k *link[T]) {
	k.leave()
	k.in, k.prev = l, l.last
	if l.last == nil {
		l.first = k
	} else {
		l.last.next = k
	}
	l.last = k
}

// leave takes k out of its list, if it is in one.
func (k *link[T]) leave() {
	if k.in == nil {
		return
	}
	if k.prev == nil {
		k.in.first = k.next
	} else {
		k.prev.next = k.next
	}
	if k.next == nil {
		k.in.last = k.prev
	} else {
		k.next.prev = k.prev
	}
	k.in, k.prev, k.next = nil, nil, nil
}

// lists is a list for each key that has members. The zero value is empty.
type lists[K comparable, T any] map[K]*list[T]

func (ls *lists[K, T]) add(key K, k *link[T]) {
	if *ls == nil {
		*ls = lists[K, T]{}
	}
	if (*ls)[key] == nil {
		(*ls)[key] = &list[T]{}
	}
	(*ls)[key].pushBack(k)
}

func (ls *lists[K, T]) remove(key K, k *link[T]) {
	k.leave()
	if (*ls)[key].empty() {
		delete(*ls, key)
	}
}

// first returns the head of a key's list, or nil.
func (ls *lists[K, T]) first(key K) *link[T] {
	if l := (*ls)[key]; l != nil {
		return l.first
	}
	return nil
}
