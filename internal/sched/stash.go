package sched

// maxStashed bounds what a Worker keeps of one type after a deep recursion. UTS
// T3, 1,572 levels of three forks each, fits.
const maxStashed = 8192

// A Stash holds a Worker's spare values of one type.
type Stash[T any] struct{ spare []*T }

// Take returns a *T that was given to Put, or a new one.
func (st *Stash[T]) Take() *T {
	last := len(st.spare) - 1
	if last < 0 {
		return new(T)
	}
	v := st.spare[last]
	st.spare[last] = nil
	st.spare = st.spare[:last]
	return v
}

// Put keeps v for a later Take.
func (st *Stash[T]) Put(v *T) {
	if len(st.spare) < maxStashed {
		st.spare = append(st.spare, v)
	}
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
