package parallel

import (
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// For calls body once for each i in [0, n). It panics if n is negative.
//
// Every iteration that has not started is available to idle workers, however
// long the others take. That costs an atomic operation for each, so for a body
// of a few nanoseconds prefer [ForRange].
func For(w *runtime.Worker, n int, body func(w *runtime.Worker, i int)) {
	mustCount("For", n)
	runLoop(w, n, itemBody(body), nil, nil)
}

// The bodies of For and ForRange are drainers themselves, which spares a short loop an allocation.
type (
	itemBody  func(w *runtime.Worker, i int)
	rangeBody func(w *runtime.Worker, lo, hi int)
)

func (body itemBody) Drain(w *runtime.Worker, s *span) none {
	for i := range s.singly(w) {
		body(w, i)
	}
	return none{}
}

func (body rangeBody) Drain(w *runtime.Worker, s *span) none {
	for lo, hi := range s.chunks(w) {
		body(w, lo, hi)
	}
	return none{}
}

// ForRange calls body for non-empty, disjoint ranges [lo, hi) that together
// cover [0, n). It panics if n is negative.
//
// The ranges follow the body's measured cost: long where it is cheap, down to
// an index or two where it is not. A cost that the body pays once for each call,
// such as a seek, is measured too, and spread over longer ranges. The ranges differ
// from run to run; for fixed or aligned ones, use [ForBlocks].
func ForRange(w *runtime.Worker, n int, body func(w *runtime.Worker, lo, hi int)) {
	mustCount("ForRange", n)
	if m := measure.Current(); m != nil {
		measureForRange(m, w, n, body)
		return
	}
	runLoop(w, n, rangeBody(body), nil, nil)
}

// ForErr is [For] for a body that can fail. It starts no further iteration once
// one has failed or the task's context has ended, and waits for those under way.
//
// It returns the first error to occur, which need not have the lowest index.
// An error that only reports the context's end yields to any other. The result
// is nil only if every iteration ran and returned nil. A negative n is an error.
func ForErr(w *runtime.Worker, n int, body func(w *runtime.Worker, i int) error) error {
	if err := checkCount("ForErr", n); err != nil {
		return err
	}
	root := helpers.NewCause(w.Context())
	each(w, n, func(w *runtime.Worker, s *span) none {
		for i := range s.singly(w) {
			if root.Canceled() || root.Failed(body(w, i)) {
				s.limit.lower(0)
			}
		}
		return none{}
	})
	return root.Err()
}

// pieces returns how many pieces of the given size cover n items.
func pieces(n, size int) int { return n/size + min(n%size, 1) }

// piece returns the bounds of the i'th of them.
func piece(n, size, i int) (lo, hi int) {
	lo = i * size
	return lo, lo + min(size, n-lo)
}
