package parallel

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
	"github.com/pilfer/pilfer/task"
)

// stageClosedError matches [runtime.ErrClosed], whose text speaks of a runtime.
type stageClosedError struct{}

func (stageClosedError) Error() string { return "parallel: the stage is closed" }
func (stageClosedError) Unwrap() error { return runtime.ErrClosed }

// A Stage is a [Pipeline] that is pushed to. It suits a producer that does not
// own its loop, such as the Write method of an [io.Writer], and one that must
// hear of a failure while it waits for input.
//
// Items are processed between the producer's calls, by idle workers and by one
// goroutine that exists only while items are in flight. If a task pushes them, that
// work belongs to the task: it uses the task's runtime, priority, tenant and labels, and
// may submit as the task may. Otherwise it uses the workers of [runtime.Do]. A stage
// with several producers works for the latest.
//
// The methods are safe for concurrent use, but not from the Stage's own callbacks.
// In a task they wait as [runtime.Blocking] does.
type Stage[E any] struct {
	// These are read-only.
	ctx     context.Context // the callbacks'
	limit   uint64
	process func(*runtime.Worker, numbered[E])
	root    *helpers.Cause

	// stopped ends at the first failure, with ctx, or when Close returns.
	stopped context.Context
	stop    context.CancelCauseFunc

	close   func() error   // drainAndStop, once
	drivers sync.WaitGroup // added to under mu, unless closed

	// mu guards the rest. It is never held across a wait or a callback.
	mu        sync.Mutex
	waiting   []numbered[E] // pushed and not yet taken, oldest first
	pushed    uint64
	delivered uint64
	closed    bool
	driver    *driver // not nil from a push until nothing is in flight
	progress  signal  // for producers: delivered has risen
	work      signal  // for the driver: an item waits, or none is in flight
}

// A driver is a goroutine that processes a Stage's items for one owner, with its helpers.
// Of those, it alone waits for items. So the stage advances even if nobody helps, and
// helpers can leave as soon as they find none.
type driver struct {
	owner   helpers.Owner // read-only
	helpers *helpers.Set  // guarded by Stage.mu; nil until the goroutine has a Worker
}

// NewStage returns a stage that maps the items pushed to it through fn in
// parallel, and passes the results to deliver in the order of the pushes. At most
// limit items are in flight, from Push until deliver has returned. A limit below
// 1 is an error. The callbacks' Workers have the context ctx.
//
// Calls of deliver never overlap, and each happens before the next. The stage
// fails when ctx ends or a callback fails. If fn fails for an item, the items
// before it are still delivered, and none after it. A callback's panic becomes a
// [task.PanicError], and its Goexit [task.ErrGoexit]. A failure does not end ctx,
// so a long callback should watch [Stage.Context].
func NewStage[E, R any](ctx context.Context, limit int,
	fn func(w *runtime.Worker, e E) (R, error), deliver func(w *runtime.Worker, r R) error,
) (*Stage[E], error) {
	if err := checkLimit("NewStage", limit); err != nil {
		return nil, err
	}
	if ctx == nil {
		return nil, errors.New("parallel: NewStage: the context is nil")
	}
	if fn == nil || deliver == nil {
		return nil, fmt.Errorf("parallel: NewStage: %w", runtime.ErrNilFunc)
	}
	s := &Stage[E]{ctx: ctx, limit: uint64(limit), root: helpers.NewCause(ctx)}
	s.stopped, s.stop = context.WithCancelCause(ctx)
	results := newSequencer(s.root, fn, deliver, s.countDelivery)
	s.process = func(w *runtime.Worker, item numbered[E]) {
		if !results.process(w, item) {
			s.stop(s.root.Err())
		}
	}
	s.close = sync.OnceValue(s.drainAndStop)
	return s, nil
}

// Push adds an item, first waiting for room if the stage is at its limit.
//
// If the stage has failed, or fails during the wait, Push drops the item and
// returns the cause at once, though callbacks may still be running. After Close
// has been called it returns an error that matches [runtime.ErrClosed].
func (s *Stage[E]) Push(e E) error {
	owner := helpers.Caller()
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.await(&s.progress, func() bool { return s.closed || s.pushed-s.delivered < s.limit })
	if s.closed {
		return stageClosedError{}
	}
	if err != nil {
		return err
	}
	s.waiting = append(s.waiting, numbered[E]{s.pushed, e})
	s.pushed++
	s.attend(owner)
	return nil
}

// attend sees to it that somebody takes the item that owner has just pushed. It requires mu.
func (s *Stage[E]) attend(owner helpers.Owner) {
	woke := s.work.notify()
	switch d := s.driver; {
	case d != nil && d.helpers == nil: // It has yet to look.
	case d == nil || !d.owner.Is(owner): // An earlier producer must not pay for this one for ever.
		s.driver = &driver{owner: owner}
		s.drivers.Add(1)
		go s.drive(s.driver)
	case !woke && s.pushed-s.delivered > 1: // Otherwise the driver is in no callback.
		d.helpers.Request()
	}
}

// Flush waits until the items pushed before it have been delivered. It reports
// a failure as Push does. After Close it returns what Close did.
func (s *Stage[E]) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	pushed := s.pushed
	return s.await(&s.progress, func() bool { return s.delivered >= pushed })
}

// Close refuses further items, and waits until those in flight have been
// delivered or the stage has failed. Either way, no callback runs once it has
// returned. The result is nil only if every item was delivered and the stage's
// context had not ended. Further calls return the same.
func (s *Stage[E]) Close() (err error) {
	runtime.Blocking(func() { err = s.close() })
	return err
}

// Context returns a context that ends when the stage fails, with the failure as
// its [context.Cause], or else when Close returns. A producer that can wait
// long for its input should watch it.
func (s *Stage[E]) Context() context.Context { return s.stopped }

func (s *Stage[E]) drainAndStop() error {
	s.mu.Lock()
	s.closed = true
	s.progress.notify()
	s.mu.Unlock()

	s.drivers.Wait()
	s.root.Canceled()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = nil
	s.stop(stageClosedError{})
	return s.root.Err()
}

// await waits, with mu held before and after, until ready is true or the stage
// has failed. Whoever makes ready true must notify changed.
func (s *Stage[E]) await(changed *signal, ready func() bool) error {
	for s.stopped.Err() == nil {
		if ready() {
			return nil
		}
		notified := changed.next()
		s.mu.Unlock()
		runtime.Blocking(func() {
			select {
			case <-notified:
			case <-s.stopped.Done():
			}
		})
		s.mu.Lock()
	}
	if context.Cause(s.stopped) != (stageClosedError{}) { //nolint:errorlint // Only Close gives this very value.
		s.root.Canceled()
	}
	return s.root.Err()
}

// drive is d's goroutine. It ends when no item is in flight, or another driver has taken over.
func (s *Stage[E]) drive(d *driver) {
	defer s.drivers.Done()
	growStack(0)
	d.owner.Do(s.ctx, func(w *runtime.Worker) {
		helpers.Run(w, func(w *runtime.Worker, set *helpers.Set) {
			s.mu.Lock()
			d.helpers = set
			s.mu.Unlock()
			s.consume(w, set, d, true)
		}, func(w *runtime.Worker, set *helpers.Set) { s.consume(w, set, d, false) })
	})
}

// growStack gives a new goroutine the largest stack that Go keeps ready, 16 KB. Go moves a stack
// frame by frame, and doubling it from beneath the callbacks takes a sixth of the time of a short item.
//
//go:noinline
func growStack(i int) byte {
	var room [12 << 10]byte
	return room[i]
}

// consume processes the items that it can take for d. It keeps the rules of [helpers.Set].
func (s *Stage[E]) consume(w *runtime.Worker, set *helpers.Set, d *driver, waits bool) {
	returned := false
	defer func() {
		if returned {
			return
		}
		err := task.ErrGoexit
		if v := recover(); v != nil {
			err = &task.PanicError{Value: v, Stack: debug.Stack()}
		}
		s.root.Failed(err)
		s.stop(s.root.Err())
	}()
	for {
		item, more, ok := s.take(d, waits)
		if !ok {
			break
		}
		if more {
			set.Request()
		}
		s.process(w, item)
		w.Checkpoint()
	}
	returned = true
}

// take removes the oldest waiting item, unless the stage has failed, and says if
// there are more. Every item taken is processed, so those are a prefix of all.
func (s *Stage[E]) take(d *driver, waits bool) (item numbered[E], more, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ready := func() bool { return !waits || s.driver != d || len(s.waiting) > 0 || s.delivered == s.pushed }
	if s.await(&s.work, ready) != nil || s.driver != d {
		return item, false, false
	}
	if len(s.waiting) == 0 {
		if waits {
			s.driver = nil
		}
		return item, false, false
	}
	item, s.waiting[0], s.waiting = s.waiting[0], item, s.waiting[1:]
	return item, len(s.waiting) > 0, true
}

func (s *Stage[E]) countDelivery() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delivered++
	s.progress.notify()
	if s.delivered == s.pushed {
		s.work.notify()
	}
}

// A signal is a condition variable that a select can wait for. Its user's lock guards it.
type signal struct{ waited chan struct{} }

// next returns a channel that the next notify closes.
func (s *signal) next() <-chan struct{} {
	if s.waited == nil {
		s.waited = make(chan struct{})
	}
	return s.waited
}

// notify wakes all waiters, and reports whether there were any.
func (s *signal) notify() bool {
	if s.waited == nil {
		return false
	}
	close(s.waited)
	s.waited = nil
	return true
}
