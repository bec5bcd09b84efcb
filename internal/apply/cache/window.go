package cache

// Window is the names that a walk has yet to visit: from From up to, but not including, To.
// An empty To is no bound.
type Window struct {
	From, To   string
	Descending bool
}

// Contains reports whether the walk has yet to visit name.
func (w Window) Contains(name string) bool { return name >= w.From && below(name, w.To) }

// Before reports whether the walk meets a before b.
func (w Window) Before(a, b string) bool { return a != b && (a < b) != w.Descending }

// Pass moves the window beyond name, and reports whether it may still hold any names.
func (w *Window) Pass(name string) bool {
	if w.Descending {
		*w = w.under(name)
	} else {
		w.From = name + "\x00"
	}
	return !w.empty()
}

// below reports whether name sorts before an upper bound.
func below(name, to string) bool { return to == "" || name < to }

func (w Window) empty() bool { return !below(w.From, w.To) }

// under returns the part of w that sorts before name.
func (w Window) under(name string) Window {
	if name == "" {
		return w.none()
	}
	if below(name, w.To) {
		w.To = name
	}
	return w
}

// over returns the part of w that is not below an upper bound.
func (w Window) over(to string) Window {
	if to == "" {
		return w.none()
	}
	w.From = max(w.From, to)
	return w
}

func (w Window) none() Window { return Window{From: "\x00", To: "\x00", Descending: w.Descending} }

// until returns the part of w that the walk meets before name.
func (w Window) until(name string) Window {
	if w.Descending {
		return w.over(name + "\x00")
	}
	return w.under(name)
}

// around returns the parts of w that the walk meets before g and after it.
func (w Window) around(g gap) (before, after Window) {
	if w.Descending {
		return w.over(g.to), w.under(g.from)
	}
	return w.under(g.from), w.over(g.to)
}
