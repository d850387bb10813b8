package taskctx_test

import (
	"context"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/taskctx"
)

type key string

var background = context.Background()

func childOf(parent context.Context) *taskctx.Context {
	return childWith(parent, taskctx.Shared{Abort: background, Labels: background})
}

func childWith(parent context.Context, shared taskctx.Shared) *taskctx.Context {
	c := new(taskctx.Context)
	c.Init(parent, &shared)
	return c
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// A node is a context and its model, in which it has ended if it or any ancestor
// was canceled, a task's context only before its Finish.
type node struct {
	context.Context
	parent             *node
	task               *taskctx.Context // nil for a standard context
	cancel             func()
	canceled, finished bool
	dones              []<-chan struct{}
}

func (n *node) ended() bool { return n != nil && (n.canceled || n.parent.ended()) }

func newNode(parent *node, kind int) *node {
	n := &node{parent: parent}
	switch kind {
	case 0:
		n.Context, n.cancel = context.WithCancel(parent.Context)
	case 1:
		n.Context = context.WithValue(parent.Context, key("wrapper"), true)
	default:
		n.task = childOf(parent.Context)
		n.Context, n.cancel = n.task, func() { n.task.Cancel(context.Canceled, context.Canceled) }
	}
	return n
}

func TestTreeOfContextsMatchesItsModel(t *testing.T) {
	type step struct{ action, node, kind int }
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{rapid.IntRange(0, 9).Draw(t, "action"), rapid.IntRange(0, 20).Draw(t, "node"), rapid.IntRange(0, 4).Draw(t, "kind")}
	}), 20, 60)

	rapid.Check(t, func(t *rapid.T) {
		script := steps.Draw(t, "steps")
		rapid.SyncTest(t, func(t *rapid.T) {
			root := newNode(&node{Context: background}, 0)
			nodes := []*node{root}
			check := func(n *node) {
				synctest.Wait()
				for _, done := range n.dones { // first, since Err would close them
					require.Equal(t, n.ended(), isClosed(done), "Done")
				}
				require.Equal(t, n.ended(), n.Err() != nil, "Err")
			}
			defer root.cancel()
			for _, s := range script {
				switch n := nodes[len(nodes)-1-s.node%len(nodes)]; {
				case s.action < 3:
					nodes = append(nodes, newNode(n, s.kind))
				case s.action < 5:
					n.dones = append(n.dones, n.Done())
				case s.action < 8 && n.task != nil && !n.finished:
					n.task.Finish()
					n.finished = true
				case s.action == 8 && n.cancel != nil:
					n.cancel()
					n.canceled = !n.finished || n.canceled
				default:
					check(n)
				}
			}
			root.cancel()
			root.canceled = true
			for i := range nodes {
				check(nodes[len(nodes)-1-i])
			}
		})
	})
}

func TestFirstEndGivesTheErrorAndTheCause(t *testing.T) {
	root, cancel := context.WithCancel(context.WithValue(background, key("k"), "v"))
	parent := childOf(root)
	child := childOf(parent)
	derived, release := context.WithCancel(child)
	defer release()
	assert.NoError(t, context.Cause(child))

	parent.Cancel(context.DeadlineExceeded, io.EOF)
	parent.Cancel(context.Canceled, io.ErrClosedPipe)
	cancel()
	<-derived.Done()
	for _, ctx := range []context.Context{parent, child, derived} {
		assert.Equal(t, context.DeadlineExceeded, ctx.Err())
		assert.Equal(t, io.EOF, context.Cause(ctx))
		assert.Equal(t, "v", ctx.Value(key("k")))
	}
}

func TestAbortEndsOnlyTasksThatHaveNotReturned(t *testing.T) {
	abort, cancel := context.WithCancelCause(background)
	shared := taskctx.Shared{Abort: abort, Labels: background}
	running, returned, unaware := childWith(background, shared), childWith(background, shared), childWith(background, shared)
	done, foreignChild := running.Done(), childOf(unaware)
	returned.Done()
	returned.Finish()

	cancel(io.EOF)
	unaware.Finish()
	<-done
	assert.Equal(t, io.EOF, context.Cause(running))
	assert.Equal(t, io.EOF, context.Cause(foreignChild))
	assert.NoError(t, returned.Err())
}

func TestLabelsGoBeforeTheParentsValues(t *testing.T) {
	parent := context.WithValue(context.WithValue(background, key("label"), "parent's"), key("other"), "parent's")
	c := childWith(parent, taskctx.Shared{Abort: background, Labels: context.WithValue(background, key("label"), "own")})
	assert.Equal(t, "own", c.Value(key("label")))
	assert.Equal(t, "parent's", c.Value(key("other")))
	assert.Equal(t, parent, childOf(c).Base())
}

func TestDeadlineIsTheEarlierOfItsOwnAndItsBases(t *testing.T) {
	soon, late := time.Now().Add(time.Hour), time.Now().Add(2*time.Hour)
	deadlineOf := func(base, own time.Time) time.Time {
		parent, cancel := context.WithDeadline(background, base)
		defer cancel()
		deadline, ok := childWith(parent, taskctx.Shared{Abort: background, Labels: background, Deadline: own}).Deadline()
		assert.True(t, ok)
		return deadline
	}
	assert.Equal(t, soon, deadlineOf(soon, late))
	assert.Equal(t, soon, deadlineOf(late, soon))
	assert.Equal(t, late, deadlineOf(late, time.Time{}))

	_, ok := childOf(childWith(background, taskctx.Shared{Abort: background, Labels: background, Deadline: soon})).Deadline()
	assert.False(t, ok, "a timeout above may be lifted")
}

func TestDerivedContextsTakeNoGoroutine(t *testing.T) {
	root, cancel := context.WithCancel(background)
	defer cancel()
	parent := childOf(root)
	before := runtime.NumGoroutine()
	for range 100 {
		_, release := context.WithCancel(parent)
		t.Cleanup(release)
		childOf(context.WithValue(parent, key("wrapper"), true)).Done()
	}
	assert.Less(t, runtime.NumGoroutine()-before, 10)
}

func TestDoneClosesHoweverItRacesWithFinishAndCancel(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		for range 2000 {
			root, cancel := context.WithCancel(background)
			parent := childOf(root)
			child := childOf(parent)
			var wg sync.WaitGroup
			for _, step := range []func(){func() { <-child.Done() }, parent.Finish, func() { <-parent.Done() }, child.Finish, cancel} {
				wg.Go(step)
			}
			wg.Wait()
		}
	})
}

// A countingParent never ends, and counts the callbacks that it holds.
type countingParent struct {
	context.Context
	done chan struct{}
	held atomic.Int32
}

func newCountingParent() *countingParent {
	return &countingParent{Context: background, done: make(chan struct{})}
}

func (p *countingParent) Done() <-chan struct{} { return p.done }

func (p *countingParent) AfterFunc(func()) func() bool {
	p.held.Add(1)
	return sync.OnceValue(func() bool { p.held.Add(-1); return true })
}

func TestParentHoldsAFinishedChildOnlyWhileItsDoneIsReachable(t *testing.T) {
	parent := newCountingParent()
	childOf(parent).Finish()
	require.Zero(t, parent.held.Load(), "without Done")

	c := childOf(parent)
	done, object := c.Done(), weak.Make(c)
	c.Finish()
	runtime.GC()
	runtime.GC()
	assert.Nil(t, object.Value())
	assert.EqualValues(t, 1, parent.held.Load())
	runtime.KeepAlive(done)

	assert.Eventually(t, func() bool { runtime.GC(); return parent.held.Load() == 0 }, time.Minute, time.Millisecond)
}

func TestWatchersOfOneParentShareOneRegistration(t *testing.T) {
	var watchers taskctx.Watchers[int]
	parent, watches := newCountingParent(), make([]taskctx.Watch[int], 3)
	watchers.Remove(&watches[2])
	for i := range watches {
		watchers.Add(&watches[i], childOf(parent), i, func([]int) { t.Error("the parent has not ended") })
	}
	for i := range 2 {
		assert.EqualValues(t, 1, parent.held.Load())
		watchers.Remove(&watches[i])
	}
	assert.Zero(t, parent.held.Load(), "an Add after its Remove does nothing")
}

func TestWatchersAreToldTogether(t *testing.T) {
	var watchers taskctx.Watchers[int]
	root, cancel := context.WithCancel(background)
	watches, told := make([]taskctx.Watch[int], 4), make(chan []int)
	add := func(i int) { watchers.Add(&watches[i], childOf(root), i, func(tasks []int) { told <- tasks }) }
	add(0)
	add(1)
	add(2)
	watchers.Remove(&watches[1])
	cancel()
	assert.Equal(t, []int{0, 2}, <-told)
	add(3)
	assert.Equal(t, []int{3}, <-told, "a latecomer")
}
