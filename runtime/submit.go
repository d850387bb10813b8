package runtime

import (
	"context"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/park"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/task"
)

// Submit queues fn and returns its future, or refuses it with an error.
//
// If the queue is full it does as the queue's Overflow says, which by default is
// to wait; ctx and [task.WithMaxWait] bound that wait. A task that calls Submit
// never waits.
//
// ctx is also the parent of the context that fn receives. If it ends before fn
// starts, the task is canceled. The return of fn cancels nothing, so fn may pass
// its context to children that outlive it.
func Submit[T any](ctx context.Context, to Executor, fn func(context.Context) (T, error),
	opts ...task.Option,
) (*task.Future[T], error) {
	if fn == nil {
		return nil, ErrNilFunc
	}
	return newJob(fn, nil).submitTo(ctx, to, opts)
}

// Compute is [Submit] for a task that forks. Its context is w.Context().
func Compute[T any](ctx context.Context, to Executor, fn func(*Worker) (T, error),
	opts ...task.Option,
) (*task.Future[T], error) {
	if fn == nil {
		return nil, ErrNilFunc
	}
	return newJob(nil, fn).submitTo(ctx, to, opts)
}

// Run runs fn as a task that forks, and returns its error. A panic comes back as
// a *[task.PanicError].
//
// Run never returns while fn runs, so fn may use the caller's variables. If ctx
// ends first, fn is not started or has w.Context() canceled. Called by a task, of
// any runtime, Run calls fn in place, unless an option makes it wait or repeat.
func (rt *Runtime) Run(ctx context.Context, fn func(*Worker) error, opts ...task.Option) error {
	if fn == nil {
		return ErrNilFunc
	}
	j := newJob(nil, func(w *Worker) (struct{}, error) { return struct{}{}, fn(w) })
	r, err := j.prepare(ctx, rt, opts)
	if err != nil {
		return err
	}
	if caller := sched.Current(); caller != nil && j.plan.immediate() {
		err = j.runInPlace(caller)
	} else {
		err = j.submit(r)
	}
	if err == nil {
		_, err = j.result.Wait(context.Background())
	}
	return err
}

// Blocking calls fn, which may block on I/O, a lock or a channel. If the caller
// is a task, another may run in its place meanwhile; if not, Blocking only calls
// fn. It costs a few microseconds.
func Blocking(fn func()) {
	if fn == nil {
		panic(ErrNilFunc)
	}
	park.Wait(fn)
}

// A typedJob is a job with its function and its future, in one allocation.
type typedJob[T any] struct {
	job
	result future.Of[T]
	// One of these is set until the job ends.
	plain   func(context.Context) (T, error)
	forking func(*Worker) (T, error)
}

func newJob[T any](plain func(context.Context) (T, error), forking func(*Worker) (T, error)) *typedJob[T] {
	j := &typedJob[T]{plain: plain, forking: forking}
	j.body = j
	j.cell().Task = &j.job
	return j
}

func (j *typedJob[T]) cell() *future.Cell { return j.result.Cell() }
func (j *typedJob[T]) drop()              { j.plain, j.forking = nil, nil }

func (j *typedJob[T]) call(w *sched.Worker) (err error) {
	var value T
	defer func() { j.result.Set(value) }() // also after a panic, lest an earlier attempt's stay
	if j.plain != nil {
		value, err = j.plain(j.Context())
		return err
	}
	w.BeginForking()
	if j.Rank() > admit.Normal {
		j.q.rt.sched.Urgent(+1)
		defer j.q.rt.sched.Urgent(-1)
	}
	root := enterTask(w)
	defer root.leave()
	value, err = j.forking(root)
	return err
}

func (j *typedJob[T]) submitTo(ctx context.Context, to Executor, opts []task.Option) (*task.Future[T], error) {
	r, err := j.prepare(ctx, to, opts)
	if err == nil {
		err = j.submit(r)
	}
	if err != nil {
		return nil, err
	}
	return (*task.Future[T])(&j.result), nil
}

// prepare checks the arguments of a submission, and readies j for it.
func (j *job) prepare(ctx context.Context, to Executor, opts []task.Option) (admit.Request, error) {
	if ctx == nil {
		return admit.Request{}, errNilContext
	}
	if to == nil || to.queue() == nil {
		return admit.Request{}, errNilExecutor
	}
	q := to.queue()
	p, err := newPlan(opts)
	if err != nil {
		return admit.Request{}, err
	}
	if err := ctx.Err(); err != nil {
		q.books.rejected.Add(1)
		return admit.Request{}, err
	}
	j.init(ctx, q, p)

	r := q.request(ctx, false)
	if p != nil && p.HasMaxWait {
		r.MaxWait = p.MaxWait
	}
	return r, nil
}

// submit has j accepted, or returns why not.
func (j *job) submit(r admit.Request) (err error) {
	if err = j.admit(r); err != nil {
		j.q.books.rejected.Add(1)
		j.cohort.leave(1)
	}
	return err
}

func (j *job) admit(r admit.Request) error {
	rt := j.q.rt
	if j.plan.defers() {
		return j.submitDeferred(r)
	}
	if !j.plan.immediate() { // it may be deferred later, when it can no longer be refused
		rt.hold() // for a moment it takes a place, which a finished drain must not show
		err := rt.deferred.bound.AwaitRoom(r)
		rt.release()
		if err != nil {
			return err
		}
	}
	j.joinCohort()
	if rt.cfg.Observer != nil {
		return j.submitAnnounced(r)
	}
	return j.push(r)
}

func (j *job) push(r admit.Request) error {
	lane := j.q.lanes.Lane(j.Rank())
	return j.q.push(lane, entry{job: j, sample: j.q.sampleAt(lane)}, r)
}

// submitAnnounced queues j, but lets it start only once the observer has heard of it.
func (j *job) submitAnnounced(r admit.Request) (err error) {
	rt := j.q.rt
	rt.hold()
	defer rt.release()
	j.beginAs(preparing)
	j.inLane = true
	defer func() { // deferred, since the observer of a task that j drops may call Goexit
		if err == nil {
			defer j.launch()
			j.tell(task.Submitted, task.Pending, nil)
		}
	}()
	return j.push(r)
}

// runInPlace accepts j and runs it on the goroutine of the task that calls.
func (j *job) runInPlace(caller *sched.Worker) (err error) {
	rt := j.q.rt
	rt.hold()
	defer rt.release()
	if rt.life.closing.Load() && (!caller.Serves(rt.sched) || rt.life.aborted.Err() != nil) {
		j.q.books.rejected.Add(1)
		return ErrClosed
	}
	j.q.books.accepted.Add(1)
	j.beginAs(running)
	j.attempts = 1
	caller.Nest(rt.sched, j, func(w *sched.Worker) { j.attempt(w, 0, task.Submitted) })
	return nil
}
