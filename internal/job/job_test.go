package job_test

// These tests drive jobs through a rig with real lanes, but with no engine: the test itself
// accepts them, and says when a worker is to take the next.

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/sched/schedtest"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
	"github.com/pilfer/pilfer/timerwheel"
)

var errBoom = errors.New("boom")

type rig struct {
	*testing.T
	rt      job.Runtime
	q       *job.Queue // a named queue
	picker  admit.Picker[job.Entry]
	onSlot  func(func(*sched.Worker))
	panics  int
	removed bool
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		timers, err := timerwheel.NewSerialDriver(time.Millisecond)
		require.NoError(t, err)
		defer timers.Close()
		workers := schedtest.New(t, sched.Config{Slots: 1})
		r := &rig{T: t, onSlot: func(fn func(*sched.Worker)) { workers.Start(fn) }}
		r.rt.Sched, r.rt.Clock, r.rt.Timers, r.rt.OnPanic = workers.Scheduler, prim.NewClock(), timers, func(*task.PanicError) { r.panics++ }
		env := admit.Env{Wake: func() {}, Now: r.rt.Clock.Now, Slots: func() int { return 1 }}
		lanes := admit.NewSet[job.Entry](env, admit.Strict, 0, nil)
		r.rt.Room.Init(&env, 100, admit.ByDeferred)
		cfg := admit.QueueConfig{Size: 1000, RingSize: 16, Weight: 1}
		r.rt.Exempt, r.picker = lanes.NewQueue(cfg), lanes.NewPicker(0)
		for range 2 { // the first is the main one
			r.q = &job.Queue{Runtime: &r.rt, Lanes: lanes.NewQueue(cfg), Labels: taskctx.Labels{Context: context.Background()}, Remove: func() { r.removed = true }}
			r.q.Stats.Init(r.rt.Clock, r.q.Depth, 1)
			r.q.Start()
		}
		test(r)
		assert.False(t, r.rt.Held(), "a hold is left")
		assert.Zero(t, r.rt.Room.Len(), "room is left taken")
	})
}

// A body records how its job has ended.
type body struct {
	job.Job
	ctx     taskctx.Context
	fn      func() error
	ends    int
	outcome task.Outcome
	err     error
}

func (b *body) Call(*sched.Worker) error { return b.fn() }

func (b *body) Ended(_ *sched.Worker, outcome task.Outcome, err error) future.Listeners {
	b.ends, b.outcome, b.err = b.ends+1, outcome, err
	return future.Listeners{}
}

func succeed() error { return nil }

func (r *rig) accept(fn func() error, opts ...task.Option) *body {
	spec, err := job.Options(opts)
	require.NoError(r, err)
	b := &body{fn: fn}
	b.ctx.Init(taskctx.ParentOf(context.Background()), &r.q.Labels)
	r.q.Init(b, nil, spec, &b.ctx, true)
	require.NoError(r, b.JoinEpoch(nil))
	if b.Defers() {
		r.rt.Room.Force()
		b.Defer()
	} else {
		r.q.Lanes.Lane(b.Level()).Requeue(admit.Item[job.Entry]{Task: b.Entry()})
	}
	return b
}

// runAll has a worker run the entries that can be taken now.
func (r *rig) runAll() {
	for synctest.Wait(); ; synctest.Wait() {
		e, ok := r.picker.Pop()
		if !ok {
			return
		}
		r.onSlot(func(w *sched.Worker) { r.rt.Run(w, e, &r.picker) })
	}
}

// await has a running task of the given level wait for b until the result is called.
func await(b *body, level int) (end func()) {
	var nobody *wait.Node
	e := &wait.Edge{Own: wait.At(level)}
	nobody.Link(e, b).Apply()
	return func() { nobody.Unlink(e).Apply() }
}

func TestJobEndsOnceHoweverItsFunctionDoes(t *testing.T) {
	for name, c := range map[string]struct {
		fn      func() error
		outcome task.Outcome
		err     error
		panics  int
	}{
		"nil":    {succeed, task.Completed, nil, 0},
		"error":  {func() error { return errBoom }, task.Failed, errBoom, 0},
		"panic":  {func() error { panic(errBoom) }, task.Failed, errBoom, 1},
		"Goexit": {func() error { runtime.Goexit(); return nil }, task.Failed, task.ErrGoexit, 0},
	} {
		withRig(t, func(r *rig) {
			b := r.accept(c.fn)
			r.runAll()
			assert.False(t, b.Cancel(), name)
			assert.Equal(t, []any{1, c.outcome, c.panics}, []any{b.ends, b.outcome, r.panics}, name)
			assert.ErrorIs(t, b.err, c.err, name)
		})
	}
}

func TestCancelEndsAJobInEachState(t *testing.T) {
	retry := task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Hour})
	for name, c := range map[string]struct {
		opt     task.Option
		started bool
	}{"queued": {}, "waiting": {opt: task.WithDelay(time.Hour)}, "between attempts": {retry, true}} {
		withRig(t, func(r *rig) {
			calls := 0
			b := r.accept(func() error { calls++; return errBoom }, c.opt)
			if c.started {
				r.runAll()
				calls--
			}
			assert.Equal(t, !c.started, b.Cancel(), name)
			assert.Zero(t, r.q.Depth(true)+r.rt.Timers.Len(), name)
			r.runAll()
			assert.Equal(t, []any{0, 1, task.Canceled}, []any{calls, b.ends, b.outcome}, name)
			assert.Equal(t, c.started, errors.Is(b.err, errBoom), name)
		})
	}
}

func TestJobMovesWithItsClaimAndHasOneLiveEntry(t *testing.T) {
	withRig(t, func(r *rig) {
		var order []string
		note := func(name string, p task.Priority) *body {
			return r.accept(func() error { order = append(order, name); return nil }, task.WithPriority(p))
		}
		once, still := note("once awaited", task.Low), note("awaited", task.Low)
		note("normal", task.Normal)
		await(once, admit.High)()
		await(still, admit.High)
		assert.Equal(t, 3, r.q.Depth(true))
		live := 0
		r.q.Sweep(r.q.Lanes.Lane(admit.Low), func(job.Entry) bool { live++; return false })
		assert.Equal(t, 1, live)
		r.runAll()
		assert.Equal(t, []string{"awaited", "normal", "once awaited"}, order)
	})
}

func TestOnlyAnAwaitedJobPassesAPause(t *testing.T) {
	withRig(t, func(r *rig) {
		before, during, given, never := r.accept(succeed), r.accept(succeed), r.accept(succeed), r.accept(succeed)
		await(before, admit.Low)
		giveUp := await(given, admit.Low)
		require.True(t, r.q.SetPaused(true))
		r.q.LetAwaitedThrough()
		await(during, admit.Low)
		giveUp()
		r.runAll()
		assert.Equal(t, []int{1, 1, 0, 0}, []int{before.ends, during.ends, given.ends, never.ends})
		assert.Equal(t, 2, r.q.Depth(true))
	})
}

func TestFlushWaitsForEveryEarlierEpochAndNoLaterOne(t *testing.T) {
	withRig(t, func(r *rig) {
		var jobs []*body
		var flushes []<-chan struct{}
		for range 3 {
			jobs = append(jobs, r.accept(succeed))
			done, _ := r.q.BeginFlush()
			flushes = append(flushes, done)
		}
		periodic := r.accept(succeed, task.WithPeriod(time.Hour))
		ended := func() []bool {
			return []bool{prim.IsClosed(flushes[0]), prim.IsClosed(flushes[1]), prim.IsClosed(flushes[2])}
		}
		jobs[1].Cancel()
		assert.Equal(t, []bool{false, false, false}, ended())
		jobs[0].Cancel()
		assert.Equal(t, []bool{true, true, false}, ended())
		r.runAll() // on another stripe than it joined
		assert.Equal(t, []bool{true, true, true}, ended())
		assert.Empty(t, r.q.Deferred(false), "a Flush has no periodic job to look at")

		r.q.Closed.Store(true)
		r.q.EndEpochs()
		gone, _ := r.q.BeginFlush()
		assert.False(t, r.removed || prim.IsClosed(gone))
		periodic.Cancel()
		assert.True(t, r.removed && prim.IsClosed(gone))
	})
}
