package parallel

import (
	"iter"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// Pipeline maps the items of seq through fn in parallel, and passes the results
// to deliver in the order of seq. At most limit items are in flight, from the
// moment seq is asked for one until deliver has returned for it. A limit below
// 1 is an error.
//
// Calls of deliver never overlap, and each happens before the next, though on
// any worker. A result is delivered as soon as those before it have been, even
// while seq blocks. seq runs as in [ForSeq].
//
// Pipeline stops as [ForSeqErr] does. If fn fails for an item, the items before
// it are still delivered, and none after it. Pipeline returns only after seq
// has, so for a source that can go quiet, push to a [Stage] instead.
func Pipeline[E, R any](w *runtime.Worker, seq iter.Seq[E], limit int,
	fn func(w *runtime.Worker, e E) (R, error), deliver func(w *runtime.Worker, r R) error,
) error {
	if err := checkLimit("Pipeline", limit); err != nil {
		return err
	}
	root := helpers.NewCause(w.Context())
	if root.Canceled() {
		return root.Err()
	}
	if m := measure.Current(); m != nil {
		return measurePipeline(m, w, root, seq, limit, fn, deliver)
	}
	var (
		s        = newStream[numbered[E]]()
		inFlight = make(chan struct{}, limit)
		results  = newSequencer(root, fn, deliver, func() { <-inFlight })
	)
	s.run(w, admit(seq, inFlight, s.stopping), func(w *runtime.Worker, item numbered[E]) {
		if !results.process(w, item) {
			s.stop()
		}
	})
	root.Canceled()
	return root.Err()
}

// admit numbers the items of seq. Before it asks for each it sends to
// inFlight, and it ends early if stopping is closed first.
func admit[E any](seq iter.Seq[E], inFlight chan<- struct{}, stopping <-chan struct{}) iter.Seq[numbered[E]] {
	return func(yield func(numbered[E]) bool) {
		inFlight <- struct{}{}
		var number uint64
		for e := range seq {
			if !yield(numbered[E]{number, e}) {
				return
			}
			number++
			select {
			case inFlight <- struct{}{}:
			case <-stopping:
				return
			}
		}
	}
}
