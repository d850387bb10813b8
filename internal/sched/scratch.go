package sched

// maxStashed bounds what a Worker keeps of one type after a deep recursion. UTS
// T3, 1,572 levels of three forks each, fits.
const maxStashed = 8192

// A stash holds a Worker's spare values of one type.
type stash[T any] struct{ spare []*T }

// Borrow returns a *T that was given to Return on w, or a new one.
func Borrow[T any](w *Worker) *T {
	st := stashOf[T](w)
	last := len(st.spare) - 1
	if last < 0 {
		return new(T)
	}
	v := st.spare[last]
	st.spare[last] = nil
	st.spare = st.spare[:last]
	return v
}

// Return keeps v for a later Borrow on w.
func Return[T any](w *Worker, v *T) {
	if st := stashOf[T](w); len(st.spare) < maxStashed {
		st.spare = append(st.spare, v)
	}
}

// stashOf finds T's stash. A program uses few types, and each hit moves one
// place forward, so a search by type assertion beats a map.
func stashOf[T any](w *Worker) *stash[T] {
	for i, entry := range w.scratch {
		if st, ok := entry.(*stash[T]); ok {
			if i > 1 {
				w.scratch[i-1], w.scratch[i] = entry, w.scratch[i-1]
			}
			return st
		}
	}
	st := new(stash[T])
	w.scratch = append(w.scratch, st)
	return st
}
