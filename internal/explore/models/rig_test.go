//go:build pilfer_explore

// Package models_test drives a whole Runtime through its API, under the explorer.
// It is apart from package runtime's tests so that each planted bug builds quickly.
package models_test

import (
	"context"
	"errors"
	"testing"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A model is a use of a Runtime, in which no timer fires. Beyond what play checks,
// every accepted task must end once, Stats must agree, and Close must return.
type model struct {
	name   string
	config runtime.Config // by default one worker, and room for one queued task and one deferred
	long   bool           // too long for a second preemption
	play   func(*rig)
}

// A rig is a Runtime with its own count of the tasks.
type rig struct {
	rt            *runtime.Runtime
	accepted, ran int
	futures       []future
	closed        bool

	log   explore.Object
	order []string // the arguments of note
}

type future = *task.Future[int]

var background = context.Background()

func exploreEach(t *testing.T, models []model) {
	for _, m := range models {
		t.Run(m.name, func(t *testing.T) {
			opts, cfg := explore.Options{Preemptions: 2}, m.config
			if m.long {
				opts.Preemptions = 1
			}
			cfg.Workers, cfg.QueueSize, cfg.MaxDeferred = max(cfg.Workers, 1), max(cfg.QueueSize, 1), max(cfg.MaxDeferred, 1)
			cfg.OnPanic = func(p *task.PanicError) { explore.Failf("%v", p) }
			explore.Check(t, opts, func() {
				rt, err := runtime.New(cfg)
				must(err)
				r := &rig{rt: rt}
				m.play(r)
				settle()
				r.checkAtRest()
				r.close()
			})
		})
	}
}

func must(err error) { explore.Assert(err == nil, "%v", err) }

// settle waits until nothing moves, and explores no further.
func settle() {
	explore.Quiesce()
	explore.Coast()
}

func (r *rig) checkAtRest() {
	r.checkResolved("a future never resolved")
	s := r.rt.Stats()
	ended := s.Completed + s.Failed + s.Canceled
	explore.Assert(int(s.Submitted) == r.accepted && ended == s.Submitted,
		"%d tasks were accepted, but Stats has %d submitted and %d ended", r.accepted, s.Submitted, ended)
	explore.Assert(int(s.Completed+s.Failed) <= r.ran && r.ran <= int(ended), "%d tasks ran, but Stats has %d completed", r.ran, s.Completed)
	queued := 0
	for _, t := range s.Tenants {
		queued += t.Queued
	}
	explore.Assert(s.Depth == 0 && s.Deferred == 0 && s.Producers == 0 && s.SuspendedWorkers == 0 && queued == 0,
		"Stats has %d queued, %d deferred, %d producers, %d suspended, %d of tenants", s.Depth, s.Deferred, s.Producers, s.SuspendedWorkers, queued)
}

func (r *rig) checkResolved(otherwise string) {
	for _, f := range r.futures {
		explore.Assert(f.Outcome() != task.Pending, "%s", otherwise)
	}
}

// close checks that nothing is left to do once Close has returned.
func (r *rig) close() {
	must(r.rt.Shutdown(background))
	r.closed = true
	r.checkResolved("Close returned before a task had ended")
}

// resume ends a pause, once nothing moves.
func (r *rig) resume() {
	settle()
	r.rt.Resume()
}

func (r *rig) queue(cfg runtime.QueueConfig) *runtime.Queue {
	cfg.Name = "named"
	q, err := r.rt.NewQueue(cfg)
	must(err)
	return q
}

// A body is what a task does. It may be nil.
type body func(context.Context)

func (r *rig) call(ctx context.Context, b body) {
	explore.Assert(!r.closed, "a task started after the shutdown")
	if b != nil {
		b(ctx)
	}
	r.ran++
}

// count notes a submission, which may be refused only with one of the given errors.
func (r *rig) count(err error, refusals ...error) bool {
	for _, refusal := range refusals {
		if errors.Is(err, refusal) {
			return false
		}
	}
	must(err)
	r.accepted++
	return true
}

// A goer is a Runtime or a Queue.
type goer interface {
	Go(context.Context, func()) error
}

// goTo reports whether the task was accepted. If not, to is closed.
func (r *rig) goTo(to goer, b body) bool {
	return r.count(to.Go(background, func() { r.call(background, b) }), runtime.ErrClosed)
}

func (r *rig) mustGo(b body) { explore.Assert(r.goTo(r.rt, b), "Go was refused") }

// submitTo returns nil if to is closed, ctx has ended, or there is no room and no waiting.
func (r *rig) submitTo(ctx context.Context, to runtime.Executor, b body, opts ...task.Option) future {
	f, err := runtime.Submit(ctx, to, func(ctx context.Context) (int, error) { r.call(ctx, b); return 1, nil }, opts...)
	if r.count(err, runtime.ErrClosed, runtime.ErrQueueFull, context.Canceled) {
		r.futures = append(r.futures, f)
	}
	return f
}

func (r *rig) submit(b body, opts ...task.Option) future {
	return r.submitTo(background, r.rt, b, opts...)
}

// start submits a task, and returns once that stands at the gate, or at whatever else it waits for.
func (r *rig) start(gate *explore.Event, b body, opts ...task.Option) (f future) {
	explore.SetUp(func() {
		f = r.submit(func(ctx context.Context) {
			if gate != nil {
				gate.Wait()
			}
			if b != nil {
				b(ctx)
			}
		}, opts...)
	})
	return f
}

// race opens the gate and calls fn, either of which may take effect first at no cost in preemptions.
func race(gate *explore.Event, fn func()) {
	gate.Set()
	explore.Parallel(fn)
}

func await(f future) {
	v, err := f.Wait(background)
	explore.Assert(v == 1 && err == nil, "Wait returned %d, %v", v, err)
}

// note returns a task that adds name to the order.
func (r *rig) note(name string) body {
	return func(context.Context) {
		explore.Step("note")
		r.log.Write()
		r.order = append(r.order, name)
	}
}
