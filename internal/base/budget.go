package base

// Budget is how many bytes of one of a node's bounds on memory are taken.
type Budget struct {
	Name        string
	Used, Limit int
}
