// Package local holds the tasks that tasks have submitted, in the order that keeps
// a tree of them small: depth-first.
//
// The children of one parent form a list. The owner of a [Deque] takes from the
// newest list and a thief from the oldest, but both take a list's oldest child
// first, which keeps the order in which one task's submissions start. A Chase-Lev
// deque has no such order, and cannot give up tasks from its middle.
//
// Nothing here synchronizes. Package admit gives each slot's Deque a lock of its own.
package local

import "sync/atomic"

// A Deque is a stack of lists. The zero value is empty.
type Deque[T any] struct {
	id     uint64 // 0 until first use
	serial uint64 // of the last list made
	n      int
	lists  []siblings[T] // linked by index; lists[0] heads the circle and holds nothing
	free   int32         // the first of the unused ones, linked by newer; or 0

	guests map[uint64]int32 // by Parent.guest, the lists of the parents that began in another Deque
}

type siblings[T any] struct {
	serial       uint64 // 0 while unused
	guest        uint64 // its key in guests, or 0
	older, newer int32
	lineage      Lineage
	tasks        FIFO[T]
}

// Siblings names the children of one parent in one Deque, for as long as any is left.
type Siblings struct {
	deque, serial uint64
	index         int32
	lineage       Lineage
}

// A Lineage is a list's place in a tree of tasks, whichever Deques that spans.
type Lineage struct{ tree, depth uint32 }

// Beneath reports whether l is deeper than other in the same tree.
func (l Lineage) Beneath(other Lineage) bool { return l.tree == other.tree && l.depth > other.depth }

// A Parent finds the lists of a running task's children. Most tasks use one Deque, and remember
// their list there. Any further Deque remembers the list for them, and forgets it once it is
// empty, because one long task may submit for millions of tenants.
type Parent struct {
	first Siblings
	guest uint64 // its key in the other Deques; 0 until it uses one

	// From is the Siblings that the task itself was taken from, if any. Whoever takes it sets it.
	From Siblings
}

// Reset readies p for another task.
func (p *Parent) Reset() { p.first.deque, p.guest = 0, 0 }

const (
	// keptLists is how many lists an empty Deque keeps: the depth of most trees.
	keptLists = 64
	// keptTasks is the room for tasks that a list keeps, unless it is the first,
	// which a flat group fills again and again.
	keptTasks = 32
)

var lastID atomic.Uint64

// Len returns the number of tasks.
func (d *Deque[T]) Len() int { return d.n }

// Push adds a child of p.
func (d *Deque[T]) Push(p *Parent, v T) {
	b := &p.first
	if b.deque != d.id && b.deque != 0 {
		d.pushGuest(p, v)
		return
	}
	if !d.has(b) {
		if p.From.lineage.tree == 0 { // a root. Its number need not be unique: a clash only changes the order of starts
			p.From.lineage.tree = uint32(d.id<<24+d.serial) | 1<<31
		}
		d.open(b, Lineage{p.From.lineage.tree, p.From.lineage.depth + 1})
	}
	d.lists[b.index].tasks.Push(v)
	d.n++
}

// pushGuest is Push for a parent whose first list is in another Deque.
func (d *Deque[T]) pushGuest(p *Parent, v T) {
	if p.guest == 0 { // a clash only merges two lists, which keeps the order of each
		p.guest = p.first.deque<<32 + p.first.serial | 1<<63
	}
	i := d.guests[p.guest]
	if i == 0 {
		if d.guests == nil {
			d.guests = map[uint64]int32{}
		}
		var name Siblings
		d.open(&name, p.first.lineage)
		i = name.index
		d.guests[p.guest], d.lists[i].guest = i, p.guest
	}
	d.lists[i].tasks.Push(v)
	d.n++
}

// PushTo adds v to b. If nothing is left of b, it becomes a new list.
func (d *Deque[T]) PushTo(b *Siblings, v T) {
	if !d.has(b) {
		d.open(b, b.lineage)
	}
	d.lists[b.index].tasks.Push(v)
	d.n++
}

func (d *Deque[T]) has(b *Siblings) bool {
	return b.deque == d.id && int(b.index) < len(d.lists) && d.lists[b.index].serial == b.serial
}

// open makes a new newest list, and has name name it.
func (d *Deque[T]) open(name *Siblings, lineage Lineage) {
	if d.id == 0 {
		d.id = lastID.Add(1)
	}
	if d.lists == nil {
		d.lists = make([]siblings[T], 1)
	}
	i := d.free
	if i == 0 {
		i = int32(len(d.lists))
		d.lists = append(d.lists, siblings[T]{})
	}
	head, b := &d.lists[0], &d.lists[i]
	d.free = b.newer
	d.serial++
	b.serial, b.older, b.newer = d.serial, head.older, 0
	d.lists[b.older].newer, head.older = i, i
	b.lineage = lineage
	name.deque, name.serial, name.index, name.lineage = d.id, d.serial, i, lineage
}

func (d *Deque[T]) close(i int32) {
	b := &d.lists[i]
	d.lists[b.older].newer, d.lists[b.newer].older = b.newer, b.older
	b.serial, b.newer, d.free = 0, d.free, i
	if b.guest != 0 {
		delete(d.guests, b.guest)
		b.guest = 0
	}
	if i > 1 && len(b.tasks.items) > keptTasks {
		b.tasks.Trim()
	}
	if d.n == 0 && d.lists[0].older == 0 && len(d.lists) > keptLists {
		d.lists, d.free, d.guests = make([]siblings[T], 1), 0, nil
	}
}

// PopNewest removes the first child of the newest parent. There must be one.
func (d *Deque[T]) PopNewest() (T, Siblings) { return d.pop(d.lists[0].older) }

// PopOldest removes the first child of the oldest parent. There must be one.
func (d *Deque[T]) PopOldest() (T, Siblings) { return d.pop(d.lists[0].newer) }

// Newest returns the Lineage of the newest list. There must be one.
func (d *Deque[T]) Newest() Lineage { return d.lists[d.lists[0].older].lineage }

// PeekNewest returns what PopNewest would.
func (d *Deque[T]) PeekNewest() T { return d.lists[d.lists[0].older].tasks.First() }

// Trim lets go of the memory of an empty Deque.
func (d *Deque[T]) Trim() {
	if d.n == 0 {
		d.lists, d.free, d.guests = nil, 0, nil
	}
}

// OldestLen returns how many children the oldest parent has left.
func (d *Deque[T]) OldestLen() int { return d.lists[d.lists[0].newer].tasks.Len() }

func (d *Deque[T]) pop(i int32) (T, Siblings) {
	b := &d.lists[i]
	v, from := b.tasks.Pop(), Siblings{d.id, b.serial, i, b.lineage}
	if d.n--; b.tasks.Len() == 0 {
		d.close(i)
	}
	return v, from
}

// Filter removes the tasks that keep refuses. It goes from the oldest parent to the newest.
func (d *Deque[T]) Filter(keep func(*T) bool) {
	if d.n == 0 {
		return
	}
	for i := d.lists[0].newer; i != 0; {
		b := &d.lists[i]
		next := b.newer
		if d.n -= b.tasks.Filter(keep); b.tasks.Len() == 0 {
			d.close(i)
		}
		i = next
	}
}
