package careless

import "github.com/shardd/shardd/internal/base"

const Limit = 3

type Thing struct {
	// Group has a type that users cannot name.
	Group base.GroupID
	Tags  []string `json:"tags"`
	inner
}

func Open() *Thing { return nil }

func (Thing) Size() int { return 0 }

// Closer has a comment, and its method has none.
type Closer interface {
	Close() error
	seal()
}

type inner struct{}

func (*inner) Promoted() {}
