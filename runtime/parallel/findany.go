package parallel

import "github.com/pilfer/pilfer/runtime"

// FindAny calls try for indices in [0, n) until one hits, by returning true, and
// returns that call's result. It returns false if none does, and panics if n is
// negative. Each worker tries its indices in rising order.
//
// The first hit ends the context of the other tries' Workers, and stops the
// calls of FindAny that are nested in them. So a backtracking search can be a
// FindAny at every node. One that was stopped returns false, and its caller can
// tell by w.Context().Err(). FindAny returns once the tries under way have.
// Their context may end then, so nothing that outlives a try should use it.
//
// The tries also see the end of the task's context, but that alone skips none
// of them: to give up then, have try look at w.Context().
//
// An outermost call shares out its tries as [For] does. A nested one forks only
// when workers need work, so its tries must not wait for each other.
func FindAny[R any](w *runtime.Worker, n int, try func(w *runtime.Worker, i int) (R, bool)) (result R, found bool) {
	mustCount("FindAny", n)
	outer, nested := w.Context().(*search)
	if !nested {
		return share(w, 0, n, try)
	}
	// While the tries run one after another, a hit has no other to stop, and the
	// context of the search around them serves.
	for i := 0; i < n && !outer.stopped(); i++ {
		if n-i > 1 && w.Hungry() {
			return share(w, i, n, try)
		}
		if r, hit := try(w, i); hit {
			return r, true
		}
		w.Checkpoint()
	}
	return result, false
}

// share tries [lo, hi) with the help of other workers, under a search of its own.
func share[R any](w *runtime.Worker, lo, hi int, try func(*runtime.Worker, int) (R, bool)) (R, bool) {
	f := &finder[R]{try: try}
	f.begin(w.Context())
	defer f.end()
	_ = runtime.DoContext(&f.search, func(w *runtime.Worker) error {
		if f.owner = w; f.outer == nil {
			f.tryAll(w, hi)
		} else {
			f.tryRange(w, lo, hi)
		}
		return nil
	})
	return f.result, f.found
}

// A finder is one call of share.
type finder[R any] struct {
	search
	try   func(*runtime.Worker, int) (R, bool) // read-only
	owner *runtime.Worker                      // read-only; compared, never used

	// Whoever stops the search writes these, and the caller reads them at the end.
	result R
	found  bool
}

// tryAll keeps every index available to thieves.
func (f *finder[R]) tryAll(w *runtime.Worker, n int) {
	f.markShared()
	each(w, n, func(w *runtime.Worker, s *span) none {
		for i := range s.singly(w) {
			if f.tryRange(w, i, i+1); f.stopped() {
				s.limit.lower(0)
			}
		}
		return none{}
	})
}

// tryRange tries [lo, hi) in order, and offers the upper half of what is left
// whenever w has nothing on offer.
func (f *finder[R]) tryRange(w *runtime.Worker, lo, hi int) {
	returned := false
	defer func() {
		if !returned {
			f.stop()
		}
	}()
	for ; lo < hi && !f.stopped(); lo++ {
		if hi-lo > 1 && w.Hungry() {
			f.fork(w, lo, hi)
			break
		}
		if r, hit := f.try(w, lo); hit && f.stop() {
			f.result, f.found = r, true
		}
		w.Checkpoint()
	}
	returned = true
}

func (f *finder[R]) fork(w *runtime.Worker, lo, hi int) {
	mid := lo + (hi-lo)/2
	runtime.JoinVoid(w,
		func(w *runtime.Worker) { f.tryRange(w, lo, mid) },
		func(w *runtime.Worker) {
			if w != f.owner {
				f.markShared()
			}
			f.tryRange(w, mid, hi)
		})
}
