//go:build pilfer_explore

package runtime

import (
	"context"
	"errors"
	"testing"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/task"
)

// These models drive a whole Runtime through its API. It has room for one queued
// task and one deferred. No timer fires in them.

func TestExploreShutdown(t *testing.T) {
	exploreRuntime(t, "against Go", 1, func(m *model) {
		explore.Parallel(func() { m.goOrClosed(); m.goOrClosed() }, m.close)
	})
	exploreRuntime(t, "against a task that submits", 1, func(m *model) {
		m.mustGo(func() { m.mustGo(nil) })
		m.close()
	})
	exploreRuntime(t, "against a waiting producer", 1, func(m *model) {
		m.rt.Pause()
		m.mustGo(nil)
		explore.Parallel(m.goOrClosed, m.close)
	})
	exploreRuntime(t, "against a dependent task", 1, func(m *model) {
		first := m.submit(nil)
		explore.Parallel(func() { m.submit(nil, task.After(first)) }, m.close)
	})
	exploreRuntime(t, "against a retried task that waits for room", 1, func(m *model) {
		m.rt.Pause()
		dependent := m.submit(nil, task.After(m.submit(nil)))
		explore.Go(func() { m.submit(nil, task.WithRetry(task.Retry{Attempts: 2})) })
		explore.Quiesce()
		m.cancel(dependent) // which hands its place to the one that waits
		m.close()
	})
	exploreRuntime(t, "against Cancel", 1, func(m *model) {
		m.rt.Pause()
		f := m.submit(nil)
		explore.Parallel(func() { m.cancel(f) }, m.close)
	})
	exploreRuntime(t, "with a deadline", 1, func(m *model) {
		m.dropping = true
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		explore.Parallel(func() { m.submit(func() { m.submit(nil) }) }, func() {
			err := m.rt.Shutdown(ctx)
			explore.Assert(err == nil || errors.Is(err, context.Canceled), "Shutdown: %v", err)
		})
	})
}

func TestExploreNesting(t *testing.T) {
	exploreRuntime(t, "a producer waits for room", 1, func(m *model) {
		m.mustGo(nil)
		m.mustGo(nil)
		m.mustGo(nil)
	})
	exploreRuntime(t, "a task waits for its child", 1, func(m *model) {
		m.wait(m.submit(func() { m.wait(m.submit(nil)) }))
	})
	exploreRuntime(t, "Cancel against the start", 1, func(m *model) {
		m.cancel(m.submit(nil))
	})
	exploreRuntime(t, "fork and join", 2, func(m *model) {
		m.accepted++
		m.must(m.rt.Run(context.Background(), func(w *Worker) error {
			m.ran++
			a, b := Join(w, func(*Worker) int { return 1 }, func(w *Worker) int {
				left, right := Split(w, func(_ *Worker, n int) int { return n }, 2, 4)
				return left + right
			})
			explore.Assert(a == 1 && b == 6, "the halves gave %d and %d", a, b)
			return nil
		}))
	})
}

func TestExplorePause(t *testing.T) {
	exploreRuntime(t, "nothing starts until Resume", 1, func(m *model) {
		var resumed prim.Bool
		explore.Go(func() { m.mustGo(nil) })
		m.rt.Pause()
		explore.Go(func() {
			m.mustGo(func() { explore.Assert(resumed.Load(), "a task started during the pause") })
		})
		explore.Quiesce()
		resumed.Store(true)
		m.rt.Resume()
	})
	exploreRuntime(t, "what a running task waits for goes on", 1, func(m *model) {
		started := prim.NewSignal()
		f := m.submit(func() { started.Post(); m.wait(m.submit(nil)) })
		started.Wait()
		m.rt.Pause()
		m.wait(f)
	})
}

// A model keeps its own books of a Runtime's tasks.
type model struct {
	rt                      *Runtime
	accepted, ran, canceled int
	dropping                bool // a shutdown may cancel tasks
	futures                 []*task.Future[int]
}

func exploreRuntime(t *testing.T, name string, workers int, play func(*model)) {
	t.Run(name, func(t *testing.T) {
		explore.Check(t, explore.Options{Preemptions: 2}, func() {
			m := new(model)
			rt, err := New(Config{Workers: workers, QueueSize: 1, MaxDeferred: 1, OnPanic: func(p *task.PanicError) { explore.Failf("%v", p) }})
			m.must(err)
			m.rt = rt
			rt.main.lanes.Lane(admit.Normal) // admit's models cover the making of lanes
			watchAbort(rt)
			play(m)

			explore.Quiesce()
			explore.Coast()
			m.checkBooks()
			m.must(rt.Shutdown(context.Background()))
		})
	})
}

// An abortSignal shows the explorer who has seen a shutdown's deadline pass.
type abortSignal struct {
	context.Context
	object explore.Object
}

func (a *abortSignal) Err() error {
	a.object.Read()
	return a.Context.Err()
}

func watchAbort(rt *Runtime) {
	signal, abort := &abortSignal{Context: rt.life.aborted}, rt.life.abort
	rt.life.aborted, rt.main.shared.Abort = signal, signal
	rt.life.abort = func(cause error) {
		explore.Step("abort")
		signal.object.Write()
		abort(cause)
	}
}

func (m *model) must(err error) { explore.Assert(err == nil, "%v", err) }

// body returns a task that calls fn, unless that is nil.
func (m *model) body(fn func()) func() {
	return func() {
		explore.Assert(!isClosed(m.rt.sched.Done()), "a task started after the shutdown")
		if fn != nil {
			fn()
		}
		m.ran++
	}
}

func (m *model) mustGo(fn func()) {
	m.must(m.rt.Go(context.Background(), m.body(fn)))
	m.accepted++
}

func (m *model) goOrClosed() {
	if err := m.rt.Go(context.Background(), m.body(nil)); !errors.Is(err, ErrClosed) {
		m.must(err)
		m.accepted++
	}
}

// submit returns nil if the runtime is closed.
func (m *model) submit(fn func(), opts ...task.Option) *task.Future[int] {
	f, err := Submit(context.Background(), m.rt, func(context.Context) (int, error) {
		m.body(fn)()
		return 1, nil
	}, opts...)
	if !errors.Is(err, ErrClosed) {
		m.must(err)
		m.accepted++
		m.futures = append(m.futures, f)
	}
	return f
}

func (m *model) wait(f *task.Future[int]) {
	v, err := f.Wait(context.Background())
	explore.Assert(v == 1 && err == nil, "Wait returned %d, %v", v, err)
}

func (m *model) cancel(f *task.Future[int]) {
	if f.Cancel() {
		m.canceled++
	}
}

// close checks that nothing is left to do once Close has returned.
func (m *model) close() {
	m.must(m.rt.Close())
	explore.Assert(m.rt.lanes.Empty(), "Close left a task in a lane")
	explore.Assert(m.rt.deferred.bound.Len() == 0, "Close left a task deferred")
	for _, f := range m.futures {
		explore.Assert(f.Outcome() != task.Pending, "Close returned before a task had ended")
	}
}

func (m *model) checkBooks() {
	for _, f := range m.futures {
		explore.Assert(f.Outcome() != task.Pending, "a future never resolved")
	}
	s := m.rt.Stats()
	if m.dropping {
		m.canceled = int(s.Canceled)
	}
	explore.Assert(m.accepted == m.ran+m.canceled, "%d tasks were accepted, %d ran, %d were canceled", m.accepted, m.ran, m.canceled)
	explore.Assert(int(s.Submitted) == m.accepted && int(s.Completed) == m.ran && int(s.Canceled) == m.canceled,
		"Stats has %d submitted, %d completed, %d canceled", s.Submitted, s.Completed, s.Canceled)
}
