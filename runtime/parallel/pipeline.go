package parallel

import (
	"fmt"
	"iter"
	"sync"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/cause"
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
// it are still delivered, and none after it.
func Pipeline[E, R any](w *runtime.Worker, seq iter.Seq[E], limit int,
	fn func(w *runtime.Worker, e E) (R, error), deliver func(w *runtime.Worker, r R) error,
) error {
	if limit < 1 {
		return fmt.Errorf("parallel: Pipeline: limit %d is less than 1", limit)
	}
	root := cause.New(w.Context())
	if root.Canceled() {
		return root.Err()
	}
	var (
		s        = newStream[numbered[E]]()
		inFlight = make(chan struct{}, limit)
		results  = sequencer[R]{early: make(map[uint64]R)}
	)
	s.run(w, admit(seq, inFlight, s.stopping), func(w *runtime.Worker, item numbered[E]) {
		if root.Canceled() {
			s.stop()
			return
		}
		r, err := fn(w, item.value)
		if root.Failed(err) {
			s.stop()
			return
		}
		for due := results.put(item.number, r); due; r, due = results.advance() {
			if root.Canceled() || root.Failed(deliver(w, r)) {
				s.stop()
				return
			}
			<-inFlight
			w.Checkpoint()
		}
	})
	root.Canceled()
	return root.Err()
}

// numbered is an item with its position in the sequence.
type numbered[E any] struct {
	number uint64
	value  E
}

// admit numbers the items of seq. Before it asks for each it takes a place in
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

// A sequencer puts results back in order. Whoever holds the result that is due
// has the turn: it delivers that one, then the early ones that follow it. If
// an item fails, the turn never passes it.
type sequencer[R any] struct {
	mu    sync.Mutex
	due   uint64       // the result that is being delivered, or is next
	early map[uint64]R // results after due; a map, so that a generous limit costs nothing
}

// put gives the caller the turn if its result is due, and otherwise keeps it.
func (q *sequencer[R]) put(number uint64, r R) (due bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if number != q.due {
		q.early[number] = r
	}
	return number == q.due
}

// advance follows a delivery. The caller keeps the turn if the next result is in.
func (q *sequencer[R]) advance() (r R, due bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.due++
	r, due = q.early[q.due]
	delete(q.early, q.due)
	return r, due
}
