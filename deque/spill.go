package deque

import "unsafe"

// segmentBytes spreads an allocation over a page of values, and keeps a nearly
// drained spill small.
const segmentBytes = 4 << 10

// A spill holds the values of an unbounded queue that do not fit in its ring. It
// is a chain of segments, so it never copies and frees memory as it drains. The
// zero value is empty. It has no synchronization.
type spill[T any] struct {
	first, last *segment[T]
	start       int // the oldest value's index in first
	len         int
}

type segment[T any] struct {
	next   *segment[T]
	values []T
}

func (s *spill[T]) push(v T) {
	if s.len == 0 || len(s.last.values) == cap(s.last.values) {
		fresh := &segment[T]{values: make([]T, 0, max(1, segmentBytes/max(1, unsafe.Sizeof(v))))}
		if s.len == 0 {
			s.first = fresh
		} else {
			s.last.next = fresh
		}
		s.last = fresh
	}
	s.last.values = append(s.last.values, v)
	s.len++
}

func (s *spill[T]) front() T { return s.first.values[s.start] }

func (s *spill[T]) dropFront() {
	var zero T
	s.first.values[s.start] = zero
	s.start++
	s.len--
	switch {
	case s.len == 0:
		*s = spill[T]{}
	case s.start == cap(s.first.values):
		s.first, s.start = s.first.next, 0
	}
}
