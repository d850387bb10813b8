// Package list is a doubly linked list whose nodes live in the values they
// link, so that joining a list allocates nothing and leaving it takes constant
// time. It has no synchronization.
package list

// A Node links its Value into at most one List at a time.
type Node[T any] struct {
	Value T
	prev  *Node[T] // the oldest node's leads to the newest, so it is nil only outside a list
	next  *Node[T]
}

// Next returns the node after n, or nil.
func (n *Node[T]) Next() *Node[T] { return n.next }

// A List holds nodes in the order they were pushed. The zero value is empty.
type List[T any] struct {
	front *Node[T]
	len   int
}

// Len returns the number of nodes.
func (l *List[T]) Len() int { return l.len }

// Front returns the oldest node, or nil.
func (l *List[T]) Front() *Node[T] { return l.front }

// Push appends n, which is in no list.
func (l *List[T]) Push(n *Node[T]) {
	if l.front == nil {
		l.front = n
	} else {
		n.prev = l.front.prev
		n.prev.next = n
	}
	l.front.prev = n
	l.len++
}

// Remove unlinks n, which is in l or in no list, and reports whether it was in l. A node of
// another list would corrupt both.
func (l *List[T]) Remove(n *Node[T]) bool {
	switch {
	case n.prev == nil:
		return false
	case n == l.front:
		l.front = n.next
	default:
		n.prev.next = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else if l.front != nil {
		l.front.prev = n.prev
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
