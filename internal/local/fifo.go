package local

// A FIFO is an unbounded queue without synchronization, whose memory follows its
// length in both directions. The zero value is empty.
type FIFO[T any] struct {
	items   []T // a ring; its length is 0 or a power of two
	head, n int
}

const (
	// minItems holds the children of most tasks.
	minItems = 4
	// keptItems is the largest ring that is never shrunk, so that a queue of
	// ordinary size settles down and allocates no more.
	keptItems = 1024
)

// Len returns the number of items.
func (f *FIFO[T]) Len() int { return f.n }

// First returns the oldest item. There must be one.
func (f *FIFO[T]) First() T { return f.items[f.head] }

// Push appends v.
func (f *FIFO[T]) Push(v T) {
	if f.n == len(f.items) {
		f.resize(max(minItems, 2*f.n))
	}
	f.items[(f.head+f.n)&(len(f.items)-1)] = v
	f.n++
}

// Pop removes and returns the oldest item. There must be one.
func (f *FIFO[T]) Pop() T {
	var zero T
	v := f.items[f.head]
	f.items[f.head] = zero
	f.head = (f.head + 1) & (len(f.items) - 1)
	if f.n--; len(f.items) > keptItems && f.n < len(f.items)/4 {
		f.resize(len(f.items) / 2)
	}
	return v
}

// Filter removes the items that keep refuses, and returns how many. keep may change them.
func (f *FIFO[T]) Filter(keep func(*T) bool) (removed int) {
	var zero T
	before, mask := f.n, len(f.items)-1
	f.n = 0
	for i := range before {
		if v := &f.items[(f.head+i)&mask]; keep(v) {
			f.items[(f.head+f.n)&mask] = *v
			f.n++
		}
	}
	for i := f.n; i < before; i++ {
		f.items[(f.head+i)&mask] = zero
	}
	size := len(f.items)
	for size > keptItems && f.n < size/4 {
		size /= 2
	}
	if size < len(f.items) {
		f.resize(size)
	}
	return before - f.n
}

// Trim lets go of the memory of an empty FIFO.
func (f *FIFO[T]) Trim() {
	if f.n == 0 {
		*f = FIFO[T]{}
	}
}

func (f *FIFO[T]) resize(size int) {
	items := make([]T, size)
	moved := copy(items[:f.n], f.items[f.head:])
	copy(items[moved:f.n], f.items)
	f.items, f.head = items, 0
}
