package taskctx_test

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/taskctx"
)

// liveHeap collects twice, because what lies in a sync.Pool outlives one collection.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestLeafAndItsWaitsAllocateNothing(t *testing.T) {
	for name, parent := range map[string]context.Context{
		"Background": background,
		"cancelable": t.Context(),
		"a task":     childOf(t.Context()),
		"a wrapper":  context.WithValue(childOf(t.Context()), key("k"), "v"),
	} {
		leaves := make([]taskctx.Context, 101)
		assert.Zero(t, testing.AllocsPerRun(len(leaves)-1, func() {
			c := &leaves[0]
			leaves = leaves[1:]
			c.Init(taskctx.ParentOf(parent), noLabels)
			_, _ = c.Err(), c.Value(key("k"))
			c.Deadline()
			c.Finish()
		}), name)
	}

	task, l := childOf(t.Context()), &taskctx.Listener{Notifier: notifier(func() {})}
	assert.Zero(t, testing.AllocsPerRun(100, func() { taskctx.ParentOf(task).Listen(l); l.Stop() }), "a wait")
	timed := taskctx.NewTimed(task, time.Now().Add(time.Hour))
	assert.Zero(t, testing.AllocsPerRun(100, func() { taskctx.Until(timed).Listen(l); l.Stop() }), "a wait under a timeout")
	assert.Equal(t, 2.0, testing.AllocsPerRun(100, func() {
		c := childOf(task)
		taskctx.ParentOf(c)
		c.Finish()
	}), "a parent: itself and its node")
}

// A spy counts the questions that reach it.
type spy struct {
	context.Context
	asked *atomic.Int32
}

func (s spy) Done() <-chan struct{}       { s.asked.Add(1); return s.Context.Done() }
func (s spy) Err() error                  { s.asked.Add(1); return s.Context.Err() }
func (s spy) Value(key any) any           { s.asked.Add(1); return s.Context.Value(key) }
func (s spy) Deadline() (time.Time, bool) { s.asked.Add(1); return s.Context.Deadline() }

func TestNothingWalksTheWrappersOfAncestors(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	questionsAt := func(depth int) int32 {
		var asked atomic.Int32
		top := childOf(t.Context())
		c := top
		for range depth {
			c = childOf(spy{c, &asked})
		}
		asked.Store(0)
		c = childOf(spy{c, &asked})
		done := c.Done()
		c.Deadline()
		require.NoError(t, c.Err())
		top.Cancel(context.Canceled, context.Canceled)
		require.True(t, isClosed(done) && context.Cause(c) != nil)
		return asked.Load()
	}
	assert.Equal(t, questionsAt(1), questionsAt(50_000))
}

func TestTaskThatGoesOnForEverLeavesNothingBehind(t *testing.T) {
	const generations = 10_000
	for name, next := range map[string]func(*taskctx.Context) *taskctx.Context{
		"plainly":         func(c *taskctx.Context) *taskctx.Context { defer c.Finish(); return childOf(c) },
		"after returning": func(c *taskctx.Context) *taskctx.Context { c.Finish(); return childOf(c) },
		"asking for Done": func(c *taskctx.Context) *taskctx.Context { defer c.Finish(); c.Done(); return childOf(c) },
		"through a group": func(c *taskctx.Context) *taskctx.Context {
			group := childOf(c)
			defer group.Finish()
			defer c.Finish()
			return childOf(group)
		},
		"under a timeout": func(c *taskctx.Context) *taskctx.Context {
			timed := taskctx.NewTimed(c, time.Now().Add(time.Hour))
			defer c.Finish()
			defer timed.Finish()
			return childOf(timed)
		},
		"beside a canceled sibling": func(c *taskctx.Context) *taskctx.Context {
			defer c.Finish()
			childOf(c).Cancel(context.Canceled, context.Canceled)
			return childOf(c)
		},
	} {
		root, cancel := context.WithCancel(background)
		for _, parent := range []context.Context{background, root, childOf(root)} {
			c, before := childOf(parent), liveHeap()
			for i := range generations {
				if c = next(c); name == "asking for Done" && i%1000 == 0 {
					runtime.GC() // which frees the channels
				}
			}
			// The end of the last root may still be on its way down, and hold memory meanwhile.
			assert.Eventually(t, func() bool { return liveHeap()-before < 16*generations }, 10*time.Second, 10*time.Millisecond,
				"%s, beneath %v", name, parent)
			assert.NoError(t, c.Err())
		}
		cancel()
	}
}

func TestLongLivedParentKeepsNoTasksValues(t *testing.T) {
	root, cancel := context.WithTimeout(background, time.Hour)
	defer cancel()
	request := new([64]byte)
	object, c := weak.Make(request), childOf(context.WithValue(root, key("request"), request))
	done := c.Done()
	c.Finish()
	want, _ := root.Deadline()
	got, _ := childOf(c).Deadline()
	assert.Equal(t, want, got)

	runtime.GC()
	assert.Nil(t, object.Value())
	cancel()
	<-done
}

func TestParentsThatAreDroppedUncanceledAreCollected(t *testing.T) {
	const parents = 20_000
	before := liveHeap()
	for i := range parents {
		parent, cancel := context.WithCancel(background)
		runtime.KeepAlive(cancel)
		c := childOf(parent)
		c.Done()
		if c.Finish(); i%2000 == 0 {
			runtime.GC()
		}
	}
	assert.Less(t, liveHeap()-before, int64(2<<20), "some 600 bytes for each would be 12 MB")
}

func TestRequestsUnderOneContextRegisterWithItNoMore(t *testing.T) {
	server, cancel := context.WithCancel(background)
	request := func() {
		c := childOf(server)
		taskctx.ParentOf(c)
		c.Finish()
	}
	request()
	assert.Equal(t, 2.0, testing.AllocsPerRun(100, request), "itself and its node")
	done := childOf(server).Done()
	cancel()
	<-done
}

func BenchmarkRequest(b *testing.B) {
	request := func(ctx context.Context) {
		c := childOf(ctx)
		taskctx.ParentOf(c)
		c.Finish()
	}
	b.Run("under one context", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				request(b.Context())
			}
		})
	})
	b.Run("under its own", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				ctx, cancel := context.WithCancel(background)
				request(ctx)
				cancel()
			}
		})
	})
}
