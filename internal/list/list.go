// Package list is a doubly linked list whose nodes live in the values they
// link, so that joining a list allocates nothing and leaving it takes constant
// time. It has no synchronization.
package list

// A Node links its Value into at most one List at a time.
type Node[T any] struct {
	Value      T
	prev, next *Node[T]
}

// Next returns the node after n, or nil.
func (n *Node[T]) Next() *Node[T] { return n.next }

// A List holds nodes in the order they were pushed. The zero value is empty.
type List[T any] struct {
	front, back *Node[T]
	len         int
}

// Len returns the number of nodes.
func (l *List[T]) Len() int { return l.len }

// Front returns the oldest node, or nil.
func (l *List[T]) Front() *Node[T] { return l.front }

// Push appends n, which is in no list.
func (l *List[T]) Push(n *Node[T]) {
	n.prev = l.back
	if l.back == nil {
		l.front = n
	} else {
		l.back.next = n
	}
	l.back = n
	l.len++
}

// Remove unlinks n, which is in l or in no list, and reports whether it was in l.
func (l *List[T]) Remove(n *Node[T]) bool {
	switch {
	case n.prev != nil:
		n.prev.next = n.next
	case l.front == n:
		l.front = n.next
	default:
		return false
	}
	if n.next == nil {
		l.back = n.prev
	} else {
		n.next.prev = n.prev
	}
	n.prev, n.next = nil, nil
	l.len--
	return true
}

// Pop removes and returns the oldest node, or nil.
func (l *List[T]) Pop() *Node[T] {
	n := l.front
	if n != nil {
		l.Remove(n)
	}
	return n
}

// Values returns a copy of the values, oldest first.
func (l *List[T]) Values() []T {
	values := make([]T, 0, l.len)
	for n := l.front; n != nil; n = n.next {
		values = append(values, n.Value)
	}
	return values
}
