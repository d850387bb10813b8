package errgroup

// A fifo is a queue of members. It is a list of blocks, so that a long one is never
// copied and its memory goes as it drains.
type fifo struct {
	head, tail *block
	n          int
}

type block struct {
	members []member // those from taken on are queued
	taken   int
	next    *block
}

// Blocks double from firstBlock members, which holds most groups, to maxBlock: 4 KB.
const (
	firstBlock = 6
	maxBlock   = 256
)

func (q *fifo) len() int { return q.n }

func (q *fifo) push(m member) {
	switch tail := q.tail; {
	case tail == nil:
		first := &struct {
			block
			array [firstBlock]member
		}{}
		first.members = first.array[:0]
		q.head, q.tail = &first.block, &first.block
	case len(tail.members) == cap(tail.members):
		tail.next = &block{members: make([]member, 0, min(2*cap(tail.members), maxBlock))}
		q.tail = tail.next
	}
	q.tail.members = append(q.tail.members, m)
	q.n++
}

// pop requires that q is not empty.
func (q *fifo) pop() member {
	b := q.head
	m := b.members[b.taken]
	b.members[b.taken] = member{}
	q.n--
	if b.taken++; b.taken == len(b.members) {
		if b.members, b.taken = b.members[:0], 0; b.next != nil {
			q.head = b.next
		}
	}
	return m
}
