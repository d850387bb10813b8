package parallel

import (
	"iter"
	goruntime "runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
	"github.com/pilfer/pilfer/runtime/internal/measure"
	"github.com/pilfer/pilfer/task"
)

// readAhead is how many items may wait between a source and the workers: enough
// to spread the cost of waking either side over many items.
const readAhead = 256

// ForSeq calls body once for each item of seq, in no particular order. At most
// 256 items wait for a worker, however long seq is.
//
// seq runs on a goroutine of its own, which takes no worker. So it may block
// without holding up the items it has yielded, and a slow body does not hold up
// seq. That goroutine belongs to w's task, and may submit tasks as that may.
//
// seq must not use w, nor reuse the memory of an item that it has yielded.
// ForSeq returns only after seq has. If seq panics, ForSeq panics with a
// [task.PanicError] that holds the value and its stack.
func ForSeq[E any](w *runtime.Worker, seq iter.Seq[E], body func(w *runtime.Worker, e E)) {
	newStream[E]().run(w, seq, body)
}

// ForSeqErr is [ForSeq] for a body that can fail. It stops as [ForErr] does,
// and makes the next yield of seq return false. Items that were read ahead are
// then dropped.
//
// A source learns of a failure only at that yield, since a failure does not end
// the task's context. One that can block for long should watch a context that is
// derived from the task's, and that body cancels before it fails. Since the end
// of the task's context cuts such a sequence short, the result is then never nil.
func ForSeqErr[E any](w *runtime.Worker, seq iter.Seq[E], body func(w *runtime.Worker, e E) error) error {
	root := helpers.NewCause(w.Context())
	if root.Canceled() {
		return root.Err()
	}
	s := newStream[E]()
	s.run(w, seq, func(w *runtime.Worker, e E) {
		if root.Canceled() || root.Failed(body(w, e)) {
			s.stop()
		}
	})
	root.Canceled()
	return root.Err()
}

// A stream carries the items of a sequence to workers.
//
// A range-over-func source is suspended for as long as its loop body runs, so
// whichever goroutine ran both would stall the source with one slow item, and
// its items with one slow read. The source therefore has its own goroutine.
// The caller consumes, and so the stream advances even if nobody helps; it alone
// waits for items, with its slot lent. Helpers leave when they find none.
type stream[E any] struct {
	items chan E // closed once the source has returned

	stopped  atomic.Bool   // no further item is to be started
	stopping chan struct{} // closed once stopped is set
	stopOnce sync.Once

	// The source's goroutine writes these before it closes items.
	returned bool
	panicked *task.PanicError
}

func newStream[E any]() *stream[E] {
	return &stream[E]{items: make(chan E, readAhead), stopping: make(chan struct{})}
}

// stop ends the stream early. Items are taken in order and every item taken is
// processed, so those processed are a prefix of the sequence.
func (s *stream[E]) stop() {
	s.stopOnce.Do(func() {
		s.stopped.Store(true)
		close(s.stopping)
	})
}

// run calls body for the items of seq until they end or the stream is stopped.
func (s *stream[E]) run(w *runtime.Worker, seq iter.Seq[E], body func(*runtime.Worker, E)) {
	if m := measure.Current(); m != nil {
		measureSeq(m, seq, func(e E) bool { body(w, e); return !s.stopped.Load() })
		return
	}
	defer s.awaitSource()
	helpers.Run(w, func(w *runtime.Worker, set *helpers.Set) {
		go helpers.Caller().Block(func() { s.produce(seq, set) })
		s.consume(w, set, body, s.await)
	}, func(w *runtime.Worker, set *helpers.Set) { s.consume(w, set, body, s.poll) })

	s.awaitSource()
	switch {
	case s.panicked != nil:
		panic(s.panicked)
	case !s.returned:
		goruntime.Goexit()
	}
}

// produce runs the source.
func (s *stream[E]) produce(seq iter.Seq[E], set *helpers.Set) {
	defer close(s.items)
	defer func() {
		if v := recover(); v != nil {
			s.panicked = &task.PanicError{Value: v, Stack: debug.Stack()}
		}
		if !s.returned {
			s.stop()
		}
	}()
	for e := range seq {
		if !s.send(e) {
			break
		}
		if len(s.items) > 0 {
			set.Request()
		}
	}
	s.returned = true
}

// send queues an item, and reports whether the stream goes on.
func (s *stream[E]) send(e E) bool {
	select {
	case s.items <- e: // A select with one case costs far less than with two.
	default:
		select {
		case s.items <- e:
		case <-s.stopping:
		}
	}
	return !s.stopped.Load()
}

// consume processes the items that take gives it.
func (s *stream[E]) consume(w *runtime.Worker, set *helpers.Set, body func(*runtime.Worker, E), take func() (E, bool)) {
	returned := false
	defer func() {
		if !returned {
			s.stop()
		}
	}()
	for !s.stopped.Load() {
		e, ok := take()
		if !ok {
			break
		}
		if len(s.items) > 0 {
			set.Request()
		}
		body(w, e)
		w.Checkpoint()
	}
	returned = true
}

// poll takes an item if one is waiting.
func (s *stream[E]) poll() (e E, ok bool) {
	select {
	case e, ok = <-s.items:
	default:
	}
	return e, ok
}

// await takes an item, unless the source has returned and none is left.
func (s *stream[E]) await() (E, bool) {
	select {
	case e, ok := <-s.items:
		return e, ok
	default:
	}
	var (
		e  E
		ok bool
	)
	runtime.Blocking(func() { e, ok = <-s.items })
	return e, ok
}

// awaitSource stops the source if it still runs, and waits until it returns.
func (s *stream[E]) awaitSource() {
	s.stop()
	for ok := true; ok; {
		_, ok = s.await()
	}
}
