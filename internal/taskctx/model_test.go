package taskctx_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/taskctx"
)

// A model is a context and what is expected of it.
type model struct {
	context.Context
	parent   *model // whose end reaches it, or nil
	children []*model
	cancel   func(cause error) (err, actual error) // or nil
	finish   func()                                // nil unless it is a task's
	finished bool

	err, cause error
	done       <-chan struct{} // nil until asked for
	listeners  []*countingListener
}

type countingListener struct {
	taskctx.Listener
	told    atomic.Int32
	stopped bool
}

func (l *countingListener) ContextEnded() { l.told.Add(1) }

func (m *model) end(err, cause error) {
	if m.err == nil {
		m.err, m.cause = err, cause
		for _, child := range m.children {
			child.end(err, cause)
		}
	}
}

const kinds = 11

func (m *model) derive(kind int) *model {
	d := &model{parent: m}
	task, isTask := m.Context.(*taskctx.Context)
	switch {
	case kind == 0:
		ctx, cancel := context.WithCancelCause(m.Context)
		d.Context, d.cancel = ctx, func(cause error) (error, error) { cancel(cause); return context.Canceled, cause }
	case kind == 1:
		ctx, cancel := context.WithTimeout(m.Context, time.Hour)
		d.Context, d.cancel = ctx, func(error) (error, error) { cancel(); return context.Canceled, context.Canceled }
	case kind == 2:
		d.Context = context.WithValue(m.Context, key("wrapper"), true)
	case kind == 3:
		d.Context = plain{m.Context}
	case kind == 4:
		return &model{Context: context.WithoutCancel(m.Context)}
	case kind == 5 && isTask:
		timed := taskctx.NewTimed(task, time.Now().Add(time.Hour))
		d.Context, d.finish = timed, func() { timed.Finish() }
		d.cancel = func(error) (error, error) { timed.Expire(); return context.DeadlineExceeded, context.DeadlineExceeded }
	case kind == 6 && isTask:
		d.Context = taskctx.WithValues(task, context.WithValue(taskctx.ValuesOf(task), key("span"), true))
	default:
		c := childOf(m.Context)
		d.Context, d.finish = c, c.Finish
		d.cancel = func(cause error) (error, error) { c.Cancel(context.Canceled, cause); return context.Canceled, cause }
	}
	d.err, d.cause = m.err, m.cause
	m.children = append(m.children, d)
	return d
}

func (m *model) listen() {
	l := new(countingListener)
	if l.Notifier = l; !taskctx.Until(m.Context).Listen(&l.Listener) {
		l.ContextEnded()
	}
	m.listeners = append(m.listeners, l)
}

func (m *model) check(t require.TestingT) {
	if m.done != nil { // first, since Err would close it
		require.Equal(t, m.err != nil, isClosed(m.done), "Done")
		require.Equal(t, m.done, m.Done())
	}
	for _, l := range m.listeners {
		require.Equal(t, m.err != nil && !l.stopped, l.told.Load() == 1, "Listener")
		require.Less(t, l.told.Load(), int32(2))
	}
	require.Equal(t, m.err, m.Err())
	require.Equal(t, m.cause, context.Cause(m))
	require.Equal(t, "root's", m.Value(key("k")))
}

func newRoot(kind int) *model {
	return (&model{Context: context.WithValue(background, key("k"), "root's")}).derive(kind)
}

func TestTreeOfContextsMatchesItsModel(t *testing.T) {
	type step struct{ action, node, kind int }
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{rapid.IntRange(0, 13).Draw(t, "action"), rapid.IntRange(0, 20).Draw(t, "node"), rapid.IntRange(0, kinds-1).Draw(t, "kind")}
	}), 40, 120)

	rapid.Check(t, func(t *rapid.T) {
		script := steps.Draw(t, "steps")
		rapid.SyncTest(t, func(t *rapid.T) {
			all := []*model{newRoot(script[0].kind)}
			cancel := func(m *model, i int) {
				if m.cancel != nil {
					if err, cause := m.cancel(fmt.Errorf("cause %d", i)); !m.finished {
						m.end(err, cause)
					}
					synctest.Wait()
				}
			}
			for i, s := range script {
				switch m := all[len(all)-1-s.node%len(all)]; {
				case s.action < 4:
					all = append(all, m.derive(s.kind))
				case s.action < 7 && m.finish != nil && !m.finished:
					m.finish()
					m.finished = true
				case s.action < 9 && m.done == nil:
					m.done = m.Done()
				case s.action == 9:
					m.listen()
				case s.action == 10 && len(m.listeners) > 0 && m.err == nil:
					l := m.listeners[s.kind%len(m.listeners)]
					l.stopped = true
					require.True(t, l.Stop())
				case s.action == 11:
					cancel(m, i)
				default:
					m.check(t)
				}
			}
			for i, m := range all {
				cancel(m, -i)
			}
			for i := range all {
				all[len(all)-1-i].check(t)
			}
		})
	})
}

// Whatever else goes on, the root's end reaches every channel and every listener.
// If not, the bubble deadlocks.
func TestContractHoldsWhileATreeChangesConcurrently(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			root := newRoot(int(seed%2) * (kinds - 1))
			var wg sync.WaitGroup
			var grow func(m *model, rng *rand.Rand, depth int)
			grow = func(m *model, rng *rand.Rand, depth int) {
				for range rng.IntN(min(depth, 3) + 1) {
					kind := rng.IntN(2 * kinds)
					if kind == 4 { // the root must reach it
						kind++
					}
					child, rng := m.derive(kind), rand.New(rand.NewPCG(seed, rng.Uint64()))
					wg.Go(func() { grow(child, rng, depth-1) })
				}
				if m != root && m.finish != nil {
					wg.Go(m.finish)
				}
				if m.cancel != nil && rng.IntN(20) == 0 {
					wg.Go(func() { _, _ = m.cancel(nil) })
				}
				useUntilItEnds(m.Context, t, rng, seed)
			}
			wg.Go(func() { grow(root, rand.New(rand.NewPCG(seed, 0)), 7) })
			for range seed % 20 {
				runtime.Gosched()
			}
			_, _ = root.cancel(nil)
			wg.Wait()
		})
	}
}

func useUntilItEnds(ctx context.Context, t *testing.T, rng *rand.Rand, seed uint64) {
	told := make(chan struct{})
	l := &taskctx.Listener{Notifier: notifier(func() { close(told) })}
	switch rng.IntN(4) {
	case 0:
		<-ctx.Done()
	case 1:
		if taskctx.ParentOf(ctx).Listen(l) && (rng.IntN(2) == 0 || !l.Stop()) {
			<-told
		}
		return
	case 2:
		context.AfterFunc(ctx, l.Notifier.ContextEnded)
		<-told
	default:
		if ctx.Err() == nil {
			return
		}
	}
	done, err, cause := ctx.Done(), ctx.Err(), context.Cause(ctx)
	assert.True(t, isClosed(done) && err != nil && cause != nil, "seed %d", seed)
	runtime.Gosched()
	assert.Equal(t, []any{done, err, cause}, []any{ctx.Done(), ctx.Err(), context.Cause(ctx)}, "seed %d", seed)
}
