package sched

import "github.com/pilfer/pilfer/internal/prim"

// maxStashed bounds what a Worker keeps of one type after a deep recursion. UTS
// T3, 1,572 levels of three forks each, fits.
const maxStashed = 8192

// A Stash holds a Worker's spare values of one type. Every fork writes to one, so neither it
// nor its array may share a cache line with another Worker's.
type Stash[T any] struct {
	_     prim.Pad
	n     int  // the values in spare[:n] are free
	spare []*T // those from n on are nil, or were given out by Reuse
	_     prim.Pad
}

// minStashed is the room that fills two cache lines. Go aligns an array of that size.
const minStashed = 16

// Take returns a *T that was given to Put, or a new one.
func (st *Stash[T]) Take() *T {
	if st.n == 0 {
		return new(T)
	}
	st.n--
	v := st.spare[st.n]
	st.spare[st.n] = nil
	return v
}

// Reuse is Take for a value that will be put back. The Stash may keep it alive meanwhile, and
// so writes no pointer, which is slow while the garbage collector marks.
func (st *Stash[T]) Reuse() *T {
	if st.n == 0 {
		return new(T)
	}
	st.n--
	return st.spare[st.n]
}

// Put keeps v for a later Take.
func (st *Stash[T]) Put(v *T) {
	if st.n < len(st.spare) && st.spare[st.n] == v {
		st.n++
	} else {
		st.store(v)
	}
}

func (st *Stash[T]) store(v *T) {
	if st.n == maxStashed {
		return
	}
	if st.n == len(st.spare) {
		grown := make([]*T, max(2*st.n, minStashed))
		copy(grown, st.spare)
		st.spare = grown
	}
	st.spare[st.n] = v
	st.n++
}

// StashOf returns w's Stash for T. A program uses few types, and each hit moves
// one place forward, so a search by type assertion beats a map.
func StashOf[T any](w *Worker) *Stash[T] {
	for i, entry := range w.stashes {
		if st, ok := entry.(*Stash[T]); ok {
			if i > 1 {
				w.stashes[i-1], w.stashes[i] = entry, w.stashes[i-1]
			}
			return st
		}
	}
	st := new(Stash[T])
	w.stashes = append(w.stashes, st)
	return st
}
