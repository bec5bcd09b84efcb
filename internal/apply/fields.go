package apply

import (
	"iter"
	"slices"
	"strings"

	"github.com/google/btree"
)

// field is a write to one field. A nil value deletes it.
type field struct {
	name  string
	value []byte
}

// fieldOverhead estimates the memory that a field takes beyond its name and value.
const fieldOverhead = 48

func (f field) size() int { return fieldOverhead + len(f.name) + len(f.value) }

// maxFewFields is where inserting into a slice starts to cost more than a tree does.
const maxFewFields = 32

// fields is an ordered set of writes. Most keys have one or two, which a slice holds cheaply; a
// key with a busy table moves to a tree.
type fields struct {
	few  []field
	many *btree.BTreeG[field]
}

func (fs *fields) search(name string) (int, bool) {
	return slices.BinarySearchFunc(fs.few, name, func(f field, name string) int { return strings.Compare(f.name, name) })
}

func (fs *fields) get(name string) (field, bool) {
	if fs.many != nil {
		return fs.many.Get(field{name: name})
	}
	if i, found := fs.search(name); found {
		return fs.few[i], true
	}
	return field{}, false
}

// put stores f, and returns by how many bytes the set grew.
func (fs *fields) put(f field) int {
	if fs.many == nil && len(fs.few) == maxFewFields {
		fs.many = btree.NewG(maxFewFields/2, func(a, b field) bool { return a.name < b.name })
		for _, old := range fs.few {
			fs.many.ReplaceOrInsert(old)
		}
		fs.few = nil
	}
	var old field
	var replaced bool
	if fs.many != nil {
		old, replaced = fs.many.ReplaceOrInsert(f)
	} else if i, found := fs.search(f.name); found {
		old, replaced, fs.few[i] = fs.few[i], true, f
	} else {
		fs.few = slices.Insert(fs.few, i, f)
	}
	if replaced {
		return f.size() - old.size()
	}
	return f.size()
}

func (fs *fields) empty() bool { return fs.many == nil && len(fs.few) == 0 }

func (fs *fields) reset() {
	clear(fs.few)
	fs.few, fs.many = fs.few[:0], nil
}

func (fs *fields) all() iter.Seq[field] {
	return func(yield func(field) bool) {
		if fs.many != nil {
			fs.many.Ascend(yield)
			return
		}
		for _, f := range fs.few {
			if !yield(f) {
				return
			}
		}
	}
}

// window is the field names that a walk has yet to visit: from `from` up to, but not including,
// `to`, which is no bound if empty.
type window struct {
	from, to   string
	descending bool
}

func (w window) contains(name string) bool { return name >= w.from && (w.to == "" || name < w.to) }

// before reports whether the walk meets a before b.
func (w window) before(a, b string) bool { return a != b && (a < b) != w.descending }

// pass moves the window beyond name, and reports whether it may still hold any names.
func (w *window) pass(name string) bool {
	if w.descending {
		w.to = name
		return name != ""
	}
	w.from = name + "\x00"
	return true
}

// first returns the write that a walk of w meets first.
func (fs *fields) first(w window) (first field, found bool) {
	if fs.many == nil {
		i, _ := fs.search(w.from)
		if w.descending {
			i = len(fs.few)
			if w.to != "" {
				i, _ = fs.search(w.to)
			}
			i--
		}
		if i < 0 || i == len(fs.few) {
			return field{}, false
		}
		return fs.few[i], w.contains(fs.few[i].name)
	}
	take := func(f field) bool {
		first, found = f, w.contains(f.name)
		return w.descending && w.to != "" && f.name == w.to
	}
	switch {
	case !w.descending:
		fs.many.AscendGreaterOrEqual(field{name: w.from}, take)
	case w.to == "":
		fs.many.Descend(take)
	default:
		fs.many.DescendLessOrEqual(field{name: w.to}, take)
	}
	return first, found
}
