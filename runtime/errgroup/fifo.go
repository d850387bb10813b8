package errgroup

import "sync"

// A fifo is a queue of members. It is a list of blocks, so that a long one is never
// copied and its memory goes as it drains.
type fifo struct {
	head, tail *block
	n          int
}

// A block takes 512 bytes, and is recycled, since most groups are gone in microseconds.
type block struct {
	members      [31]member // those from taken up to added are queued
	taken, added int32
	next         *block
}

var blocks = sync.Pool{New: func() any { return new(block) }}

func (q *fifo) len() int { return q.n }

func (q *fifo) push(m member) {
	if q.tail == nil {
		q.tail = blocks.Get().(*block)
		q.head = q.tail
	} else if int(q.tail.added) == len(q.tail.members) {
		q.tail.next = blocks.Get().(*block)
		q.tail = q.tail.next
	}
	q.tail.members[q.tail.added] = m
	q.tail.added++
	q.n++
}

// pop requires that q is not empty.
func (q *fifo) pop() member {
	b := q.head
	m := b.members[b.taken]
	b.members[b.taken] = member{}
	q.n--
	if b.taken++; b.taken == b.added {
		if b.taken, b.added = 0, 0; b.next != nil {
			q.head, b.next = b.next, nil
			blocks.Put(b)
		}
	}
	return m
}

// release lets go of the last block of q, which is empty.
func (q *fifo) release() {
	blocks.Put(q.head)
	*q = fifo{}
}
