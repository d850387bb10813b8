package admit

// A fifo is an unbounded queue without synchronization. The zero value is empty.
type fifo[T any] struct {
	items []T // items[head:] are queued
	head  int
}

// maxIdleFifo is the largest buffer that an empty fifo keeps.
const maxIdleFifo = 4096

func (f *fifo[T]) len() int { return len(f.items) - f.head }
func (f *fifo[T]) first() T { return f.items[f.head] }

func (f *fifo[T]) push(v T) {
	if len(f.items) == cap(f.items) && f.head >= f.len() { // slide down rather than grow
		n := copy(f.items, f.items[f.head:])
		clear(f.items[n:])
		f.items, f.head = f.items[:n], 0
	}
	f.items = append(f.items, v)
}

func (f *fifo[T]) pop() T {
	var zero T
	v := f.items[f.head]
	f.items[f.head] = zero
	if f.head++; f.len() == 0 && cap(f.items) > maxIdleFifo {
		*f = fifo[T]{}
	}
	return v
}
