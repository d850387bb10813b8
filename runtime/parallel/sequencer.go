package parallel

import (
	"fmt"
	"sync"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
)

// numbered is an item with its position in the sequence.
type numbered[E any] struct {
	number uint64
	value  E
}

// A sequencer maps items, and delivers the results in order, for [Pipeline] and
// [Stage]. Whoever has the result that is due delivers it, then the early ones
// that follow it. An item that fails stays due, so nothing after it is delivered.
type sequencer[E, R any] struct {
	// These are read-only.
	root      *helpers.Cause
	fn        func(*runtime.Worker, E) (R, error)
	deliver   func(*runtime.Worker, R) error
	delivered func() // frees an item's share of the limit

	mu    sync.Mutex
	due   uint64       // guarded by mu: the result that is being delivered, or is next
	early map[uint64]R // guarded by mu: results after due; a map, so that a generous limit costs nothing
}

func newSequencer[E, R any](root *helpers.Cause,
	fn func(*runtime.Worker, E) (R, error), deliver func(*runtime.Worker, R) error, delivered func(),
) *sequencer[E, R] {
	return &sequencer[E, R]{root: root, fn: fn, deliver: deliver, delivered: delivered, early: make(map[uint64]R)}
}

// process maps an item and delivers what is due. It returns false if it has
// recorded an error in root.
func (q *sequencer[E, R]) process(w *runtime.Worker, item numbered[E]) bool {
	if q.root.Canceled() {
		return false
	}
	r, err := q.fn(w, item.value)
	if q.root.Failed(err) {
		return false
	}
	for due := q.put(item.number, r); due; r, due = q.advance() {
		if q.root.Canceled() || q.root.Failed(q.deliver(w, r)) {
			return false
		}
		q.delivered()
		w.Checkpoint()
	}
	return true
}

// put reports whether a result is due, and otherwise keeps it.
func (q *sequencer[E, R]) put(number uint64, r R) (due bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if number != q.due {
		q.early[number] = r
	}
	return number == q.due
}

// advance follows a delivery, and takes the next result if it is in.
func (q *sequencer[E, R]) advance() (r R, due bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.due++
	r, due = q.early[q.due]
	delete(q.early, q.due)
	return r, due
}

// checkLimit refuses a limit on items in flight that was passed to the named function.
func checkLimit(function string, limit int) error {
	if limit < 1 {
		return fmt.Errorf("parallel: %s: limit %d is less than 1", function, limit)
	}
	return nil
}
