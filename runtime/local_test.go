package runtime_test

// What a task submits stays with its worker. These tests hold that nothing else can tell.

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A brood is a queue of broodSize, filled by a task that still holds the only worker.
type brood struct {
	rt       *runtime.Runtime
	q        *runtime.Queue
	children []job        // the even ones; the odd ones are bare
	ran      journal[int] // their numbers
	parent   gate
}

const broodSize = 8

func newBrood(t *testing.T, overflow runtime.Overflow) *brood {
	b := &brood{rt: newRuntime(t, runtime.Config{Workers: 1})}
	b.q, b.parent = newQueue(t, b.rt, runtime.QueueConfig{Size: broodSize, Overflow: overflow}), newGate(t)
	submit(t, b.rt, func(context.Context) error {
		for i := 0; i < broodSize; i += 2 {
			b.children = append(b.children, submit(t, b.q, b.ran.task(i)))
			assert.NoError(t, b.q.Go(background, b.ran.fn(i+1)))
		}
		return b.parent.task(background)
	})
	synctest.Wait()
	return b
}

// finish lets the parent return, and returns the children that have then run.
func (b *brood) finish() []int {
	b.parent.open()
	synctest.Wait()
	return b.ran.all()
}

func TestEveryControlSeesATasksChildren(t *testing.T) {
	inBubble(t, "Depth", func(t *testing.T) {
		b := newBrood(t, runtime.Wait)
		s := b.rt.Stats()
		assert.Equal(t, broodSize, s.Depth)
		assert.Equal(t, broodSize, s.Queues[1].Depth)
		assert.Equal(t, upTo(broodSize), b.finish())
		assert.Zero(t, b.rt.Stats().Depth)
	})
	inBubble(t, "Clear", func(t *testing.T) {
		b := newBrood(t, runtime.Refuse)
		assert.Equal(t, broodSize, b.q.Clear())
		assert.Equal(t, task.Canceled, b.children[0].Outcome())
		assert.Equal(t, broodSize, acceptedOf(t, 2*broodSize, b.q, succeed))
		assert.Empty(t, b.finish())
	})
	inBubble(t, "Flush", func(t *testing.T) {
		b := newBrood(t, runtime.Wait)
		flushed := async(func() error { return b.q.Flush(background) })
		assert.True(t, isStuck(flushed))
		b.parent.open()
		assert.NoError(t, <-flushed)
		assert.Len(t, b.ran.all(), broodSize)
	})
	for name, control := range map[string]func(*brood) pauser{
		"the queue's pause":   func(b *brood) pauser { return b.q },
		"the runtime's pause": func(b *brood) pauser { return b.rt },
	} {
		inBubble(t, name, func(t *testing.T) {
			b := newBrood(t, runtime.Wait)
			control(b).Pause()
			assert.Empty(t, b.finish())
			control(b).Resume()
			assert.Equal(t, upTo(broodSize), b.finish())
		})
	}
	inBubble(t, "DropOldest", func(t *testing.T) {
		b := newBrood(t, runtime.DropOldest)
		assert.ErrorIs(t, b.q.Go(background, noop), runtime.ErrQueueFull, "children are never dropped")
		assert.Equal(t, upTo(broodSize), b.finish())
	})
	inBubble(t, "TryGo", func(t *testing.T) {
		b := newBrood(t, runtime.Wait)
		assert.ErrorIs(t, b.q.TryGo(noop), runtime.ErrQueueFull)
		b.children[1].Cancel()
		assert.NoError(t, b.q.TryGo(noop))
		assert.ErrorIs(t, b.q.TryGo(noop), runtime.ErrQueueFull)
	})
	inBubble(t, "Resize", func(t *testing.T) {
		b := newBrood(t, runtime.Wait)
		require.NoError(t, b.rt.Resize(2))
		synctest.Wait()
		assert.ElementsMatch(t, upTo(broodSize), b.ran.all())
	})
	inBubble(t, "Shutdown", func(t *testing.T) {
		b := newBrood(t, runtime.Wait)
		closed := async(b.rt.Close)
		assert.True(t, isStuck(closed))
		b.parent.open()
		assert.NoError(t, <-closed)
		assert.Equal(t, upTo(broodSize), b.ran.all())
	})
	inBubble(t, "Shutdown that expires", func(t *testing.T) {
		b := newBrood(t, runtime.Wait)
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		assert.ErrorIs(t, b.rt.Shutdown(ctx), context.DeadlineExceeded)
		assert.ErrorIs(t, errOf(b.children[0]), runtime.ErrClosed)
		assert.Empty(t, b.finish())
	})
}

type pauser interface {
	Pause()
	Resume()
}

func TestChildrenOfARetiredWorkerStillRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 4})
		begin, end := newGate(t), newGate(t)
		var ran atomic.Int32
		for range 4 {
			submit(t, rt, func(ctx context.Context) error {
				begin.wait()
				for range 10 {
					assert.NoError(t, rt.Go(ctx, func() { ran.Add(1) }))
				}
				return end.task(ctx)
			})
		}
		synctest.Wait()
		begin.open()
		synctest.Wait()
		require.NoError(t, rt.Resize(1))
		end.open()
		synctest.Wait()
		assert.EqualValues(t, 40, ran.Load())
	})
}

func TestChildrenLeaveNoRoomReservedBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1000
		rt := newRuntime(t, runtime.Config{Workers: 4, QueueSize: size, Overflow: runtime.Refuse})
		assert.NoError(t, errOf(submit(t, rt, func(context.Context) error {
			assert.Equal(t, 64, nest(t, submitAndWait(), 6, rt))
			return nil
		})))
		occupy(t, rt, 4)
		assert.Equal(t, size, acceptedOf(t, 2*size, rt, succeed))
	})
}

// endlessWork are tasks that keep their worker supplied from its own deque until stop is set.
var endlessWork = map[string]func(rt *runtime.Runtime, stop *atomic.Bool){
	"a chain of Go": func(rt *runtime.Runtime, stop *atomic.Bool) {
		var again func()
		again = func() {
			if !stop.Load() {
				_ = rt.Go(background, again)
			}
		}
		again()
	},
	"a loop of waits": func(rt *runtime.Runtime, stop *atomic.Bool) {
		for !stop.Load() {
			_ = submitAndWait()(rt, func() error { return nil })
		}
	},
	"a tree of groups": func(rt *runtime.Runtime, stop *atomic.Bool) {
		var visit func(depth int) error
		visit = func(depth int) error {
			if depth == 0 || stop.Load() {
				return nil
			}
			return branchings["group"](background, rt, func(context.Context) error { return visit(depth - 1) }, nil)
		}
		_ = visit(60)
	},
}

func TestNothingStarvesBesideEndlessChildren(t *testing.T) {
	// Each is called by the task that then begins the endless work, and has done called.
	rivals := map[string]func(t *testing.T, rt *runtime.Runtime, done func()){
		"an outside task": func(_ *testing.T, rt *runtime.Runtime, done func()) {
			go func() { _ = rt.Go(background, done) }()
		},
		"an older child": func(t *testing.T, rt *runtime.Runtime, done func()) {
			assert.NoError(t, rt.Go(background, done))
		},
		"a Low child": func(t *testing.T, rt *runtime.Runtime, done func()) {
			submit(t, rt, func(context.Context) error { done(); return nil }, task.WithPriority(task.Low))
		},
		"another queue": func(t *testing.T, rt *runtime.Runtime, done func()) {
			assert.NoError(t, newQueue(t, rt, runtime.QueueConfig{}).Go(background, done))
		},
		"a delayed task": func(t *testing.T, rt *runtime.Runtime, done func()) {
			submit(t, rt, func(context.Context) error { done(); return nil }, task.WithDelay(time.Millisecond))
		},
		"a resumer": func(t *testing.T, rt *runtime.Runtime, done func()) {
			assert.NoError(t, rt.Go(background, func() {
				runtime.Blocking(func() { time.Sleep(time.Millisecond) })
				done()
			}))
		},
	}
	for work, keepBusy := range endlessWork {
		for name, rival := range rivals {
			t.Run(work+"/"+name, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 1})
				var stop atomic.Bool
				defer stop.Store(true)
				require.NoError(t, rt.Go(background, func() {
					assert.NoError(t, rt.Go(background, func() { keepBusy(rt, &stop) }))
					rival(t, rt, func() { stop.Store(true) })
				}))
				fjEventually(t, name+" has run", stop.Load)
			})
		}
	}
}

func TestChildrenGoOnUnderAFloodFromOutside(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 64})
	tree := submit(t, rt, func(context.Context) error {
		assert.Equal(t, 256, nest(t, submitAndWait(), 8, rt))
		return nil
	})
	for deadline := time.Now().Add(patience); tree.Outcome() == task.Pending; {
		require.NoError(t, rt.Go(background, noop))
		require.True(t, time.Now().Before(deadline), "the tree starves")
	}
}
