package cache

import (
	"iter"
	"slices"
	"strings"

	"github.com/google/btree"
)

// Field is a write to one field. A nil Value deletes it.
type Field struct {
	Name  string
	Value []byte
}

// fieldOverhead estimates the memory that a field takes beyond its name and value.
const fieldOverhead = 48

// Size is about the memory that the write holds.
func (f Field) Size() int { return fieldOverhead + len(f.Name) + len(f.Value) }

// maxFewFields is where inserting into a slice starts to cost more than a tree does.
const maxFewFields = 32

// Fields is an ordered set of writes. Most keys have one or two, which a slice holds cheaply; a
// key with a busy table moves to a tree.
type Fields struct {
	few  []Field
	many *manyFields
}

type manyFields struct {
	*btree.BTreeG[Field]
	// gaps is where neither these writes nor anything beneath them has a field. It is kept only for writes that are
	// not yet applied. The applied ones share a shardGaps, which outlasts checkpoints.
	gaps gapSet
}

// OneField returns a set that holds only f.
func OneField(f Field) Fields { return Fields{few: []Field{f}} }

func (fs *Fields) search(name string) (int, bool) {
	return slices.BinarySearchFunc(fs.few, name, func(f Field, name string) int { return strings.Compare(f.Name, name) })
}

// Get returns the write to a field, and whether there is one.
func (fs *Fields) Get(name string) (Field, bool) {
	if fs.many != nil {
		return fs.many.Get(Field{Name: name})
	}
	if i, found := fs.search(name); found {
		return fs.few[i], true
	}
	return Field{}, false
}

// Put stores f, and returns by how many bytes the set grew.
func (fs *Fields) Put(f Field) int {
	if fs.many == nil && len(fs.few) == maxFewFields {
		fs.many = &manyFields{BTreeG: btree.NewG(maxFewFields/2, func(a, b Field) bool { return a.Name < b.Name })}
		for _, old := range fs.few {
			fs.many.ReplaceOrInsert(old)
		}
		fs.few = nil
	}
	var old Field
	var replaced bool
	if fs.many != nil {
		old, replaced = fs.many.ReplaceOrInsert(f)
		if f.Value != nil {
			fs.many.gaps.occupy(f.Name)
		}
	} else if i, found := fs.search(f.Name); found {
		old, replaced, fs.few[i] = fs.few[i], true, f
	} else {
		fs.few = slices.Insert(fs.few, i, f)
	}
	if replaced {
		return f.Size() - old.Size()
	}
	return f.Size()
}

// Empty reports whether the set holds no write.
func (fs *Fields) Empty() bool { return fs.many == nil && len(fs.few) == 0 }

// Reset empties the set.
func (fs *Fields) Reset() {
	clear(fs.few)
	fs.few, fs.many = fs.few[:0], nil
}

// All yields the writes in order of name.
func (fs *Fields) All() iter.Seq[Field] {
	return func(yield func(Field) bool) {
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

// First returns the write that a walk of w meets first.
func (fs *Fields) First(w Window) (first Field, found bool) {
	if fs.many == nil {
		i, _ := fs.search(w.From)
		if w.Descending {
			i = len(fs.few)
			if w.To != "" {
				i, _ = fs.search(w.To)
			}
			i--
		}
		if i < 0 || i == len(fs.few) {
			return Field{}, false
		}
		return fs.few[i], w.Contains(fs.few[i].Name)
	}
	take := func(f Field) bool {
		first, found = f, w.Contains(f.Name)
		return w.Descending && w.To != "" && f.Name == w.To
	}
	switch {
	case !w.Descending:
		fs.many.AscendGreaterOrEqual(Field{Name: w.From}, take)
	case w.To == "":
		fs.many.Descend(take)
	default:
		fs.many.DescendLessOrEqual(Field{Name: w.To}, take)
	}
	return first, found
}
