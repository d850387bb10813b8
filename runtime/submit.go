package runtime

import (
	"context"
	"errors"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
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
	j, own := newJob[plainJob[T]](ctx)
	j.fn = fn
	return j.submit(ctx, to, opts, j, own)
}

// Compute is [Submit] for a task that forks. fn gets a [Worker] in place of a context,
// and finds the task's context in [Worker.Context].
func Compute[T any](ctx context.Context, to Executor, fn func(*Worker) (T, error),
	opts ...task.Option,
) (*task.Future[T], error) {
	if fn == nil {
		return nil, ErrNilFunc
	}
	j, own := newJob[forkingJob[T]](ctx)
	j.fn = fn
	return j.submit(ctx, to, opts, j, own)
}

// Then submits a task that calls fn with f's value, once f has completed. If f fails or
// is canceled, fn is never called, and the task ends with [task.ErrDependency], which
// wraps f's error. In all else it is like [Submit].
func Then[T, U any](ctx context.Context, to Executor, f *task.Future[T],
	fn func(context.Context, T) (U, error), opts ...task.Option,
) (*task.Future[U], error) {
	switch {
	case f == nil:
		return nil, errors.New("pilfer: Then: the future is nil")
	case fn == nil:
		return nil, ErrNilFunc
	}
	return Submit(ctx, to, func(ctx context.Context) (U, error) {
		value, _ := f.Wait(ctx) // it has completed
		return fn(ctx, value)
	}, append([]task.Option{task.After(f)}, opts...)...)
}

// Run runs fn as a task that forks, and returns its error. A panic comes back as
// a *[task.PanicError].
//
// Run never returns while fn runs, so fn may use the caller's variables. If ctx
// ends first, fn is not started or has w.Context() canceled. Called by a task, of
// any runtime, Run calls fn in place, unless an option makes it wait or repeat.
// If it would have to wait for the caller's own key, it returns [ErrDeadlock].
func (rt *Runtime) Run(ctx context.Context, fn func(*Worker) error, opts ...task.Option) error {
	if fn == nil {
		return ErrNilFunc
	}
	j, own := newJob[runJob](ctx)
	j.fn = fn
	p := engine.Producer{Worker: sched.Current(), Ctx: ctx}
	q, err := j.prepare(&p, rt, opts, j, own)
	switch {
	case err != nil:
	case engine.RunsInPlace(&p, &j.Job):
		j.caller = p.Worker.Task()
		err = q.RunInPlace(&p, &j.Job)
	default:
		err = q.Submit(&p, &j.Job)
	}
	if err != nil {
		return err
	}
	// Waiting under ctx first spares the job from watching it.
	result := j.result.Cell()
	if !result.Resolved() {
		if err = result.Wait(ctx, p.Worker); errors.Is(err, ErrDeadlock) {
			j.Stop(job.Canceled(err), job.Always)
		}
		result.Outlast(p.Worker)
	}
	return result.Err()
}

// Blocking calls fn, which may block on I/O, a lock or a channel. If the caller
// is a task, another may run in its place meanwhile; if not, Blocking only calls
// fn. If fn does not block, it costs a fraction of a microsecond.
//
// A task needs it if [Config].Workers or MaxWorkers caps the workers. Otherwise the
// runtime notices by itself that a task has blocked, and Blocking only saves the time
// that this takes, some 20 ms if other goroutines keep every core busy.
//
// A half that is in Blocking lets another half of its job start. So all the bodies of a
// parallel loop that call it may be under way at once, unless [WithLimit] bounds them.
func Blocking(fn func()) {
	mustHave(fn != nil)
	if w := sched.Current(); w != nil {
		w.Block(fn)
	} else {
		fn()
	}
}

// A typedJob is a job with its future.
type typedJob[T any] struct {
	job.Job
	result future.Of[T]
}

// newJob returns a new J, and the context that it is to have.
//
// A future that is kept keeps its job, and must not keep the values of its request. So the
// two share an allocation only if there are none.
func newJob[J any](parent context.Context) (*J, *taskctx.Context) {
	if taskctx.HasValues(parent) {
		return new(J), new(taskctx.Context)
	}
	both := new(struct {
		job J
		ctx taskctx.Context
	})
	return &both.job, &both.ctx
}

func (j *typedJob[T]) submit(ctx context.Context, to Executor, opts []task.Option, body job.Body, own *taskctx.Context) (*task.Future[T], error) {
	p := engine.Producer{Worker: sched.Current(), Ctx: ctx}
	q, err := j.prepare(&p, to, opts, body, own)
	if err == nil {
		err = q.Submit(&p, &j.Job)
	}
	if err != nil {
		return nil, err
	}
	return (*task.Future[T])(&j.result), nil
}

// prepare checks the arguments of a submission, and readies j, which is part of body, for it.
func (j *typedJob[T]) prepare(p *engine.Producer, to Executor, opts []task.Option, body job.Body, own *taskctx.Context) (*engine.Queue, error) {
	switch {
	case p.Ctx == nil:
		return nil, errNilContext
	case to == nil || to.queue() == nil:
		return nil, errNilExecutor
	}
	spec, err := job.Options(opts)
	if err != nil {
		return nil, err
	}
	q := to.queue().q
	j.result.Cell().Task = &j.Job
	return q, q.Prepare(p.Ctx, p, &j.Job, body, spec, own)
}

func (j *typedJob[T]) resolve(outcome task.Outcome, err error) future.Listeners {
	j.ReleaseContext()
	return j.result.Cell().Resolve(int(outcome), err)
}

// A plainJob is the [job.Body] of Submit.
type plainJob[T any] struct {
	typedJob[T]
	fn func(context.Context) (T, error) // nil once it has ended
}

func (j *plainJob[T]) Call(w *sched.Worker) error {
	j.result.Set(*new(T)) // lest an earlier attempt's value outlast a panic
	value, err := j.fn(w.Context())
	j.result.Set(value)
	return err
}

func (j *plainJob[T]) Ended(_ *sched.Worker, outcome task.Outcome, err error) future.Listeners {
	j.fn = nil
	return j.resolve(outcome, err)
}

// A forkingJob is the [job.Body] of Compute.
type forkingJob[T any] struct {
	typedJob[T]
	fn func(*Worker) (T, error) // nil once it has ended
}

func (j *forkingJob[T]) Call(w *sched.Worker) error {
	j.result.Set(*new(T)) // as above
	root, urgent := enterJob(w, &j.Job)
	defer leaveJob(root, w, urgent)
	value, err := j.fn(root)
	j.result.Set(value)
	return err
}

func (j *forkingJob[T]) Ended(_ *sched.Worker, outcome task.Outcome, err error) future.Listeners {
	j.fn = nil
	return j.resolve(outcome, err)
}

// A runJob is the [job.Body] of Run.
type runJob struct {
	typedJob[struct{}]
	fn     func(*Worker) error
	caller *sched.Task // beneath which it runs in place, or nil; set before it starts
}

func (j *runJob) Caller() *sched.Task { return j.caller }

func (j *runJob) Call(w *sched.Worker) error {
	root, urgent := enterJob(w, &j.Job)
	defer leaveJob(root, w, urgent)
	return j.fn(root)
}

func (j *runJob) Ended(_ *sched.Worker, outcome task.Outcome, err error) future.Listeners {
	j.fn = nil
	return j.resolve(outcome, err)
}

// enterJob returns the Worker with which j forks. If j is urgent, its forks go before new tasks.
func enterJob(w *sched.Worker, j *job.Job) (root *Worker, urgent bool) {
	if urgent = j.Task().Rank() > admit.Normal; urgent {
		w.Urgent()
	}
	return enterTask(w), urgent
}

func leaveJob(root *Worker, w *sched.Worker, urgent bool) {
	if root.leave(); urgent {
		w.NotUrgent()
	}
}
