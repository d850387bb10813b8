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

var noLabels = &taskctx.Labels{Context: background}

func childOf(parent context.Context) *taskctx.Context {
	c := new(taskctx.Context)
	c.Init(taskctx.ParentOf(parent), noLabels)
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

func TestLabelsGoBeforeTheParentsValues(t *testing.T) {
	parent := context.WithValue(context.WithValue(background, key("label"), "parent's"), key("other"), "parent's")
	c := new(taskctx.Context)
	c.Init(taskctx.ParentOf(parent), &taskctx.Labels{Context: context.WithValue(background, key("label"), "own")})
	assert.Equal(t, "own", c.Value(key("label")))
	assert.Equal(t, "parent's", c.Value(key("other")))
	assert.Equal(t, parent, childOf(c).Parent().Values())
}

func TestDeadlineIsTheEarlierOfItsOwnAndItsBases(t *testing.T) {
	soon, late := time.Now().Add(time.Hour), time.Now().Add(2*time.Hour)
	deadlineOf := func(base, own time.Time) time.Time {
		parent, cancel := context.WithDeadline(background, base)
		defer cancel()
		deadline, ok := taskctx.NewTimed(childOf(parent), own).Deadline()
		assert.True(t, ok)
		return deadline
	}
	assert.Equal(t, soon, deadlineOf(soon, late))
	assert.Equal(t, soon, deadlineOf(late, soon))

	_, ok := childOf(taskctx.NewTimed(childOf(background), soon)).Deadline()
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

func TestParentHoldsNoFinishedChild(t *testing.T) {
	parent := newCountingParent()
	c := childOf(parent)
	childOf(c).Finish()
	c.Finish()
	require.Zero(t, parent.held.Load(), "without Done")

	c = childOf(parent)
	done, object := c.Done(), weak.Make(c)
	c.Finish()
	runtime.GC()
	assert.Nil(t, object.Value())
	assert.EqualValues(t, 1, parent.held.Load(), "its channel has yet to be closed")
	runtime.KeepAlive(done)
}

// A notifier is a func as a Notifier.
type notifier func()

func (n notifier) ContextEnded() { n() }

func TestListenersOfOneParentShareOneRegistration(t *testing.T) {
	parent, listeners := newCountingParent(), make([]taskctx.Listener, 3)
	for i := range listeners {
		listeners[i].Notifier = notifier(func() { t.Error("the parent has not ended") })
		require.True(t, childOf(parent).Parent().Listen(&listeners[i]))
	}
	for i := range listeners {
		assert.EqualValues(t, 1, parent.held.Load())
		assert.True(t, listeners[i].Stop())
	}
	assert.Zero(t, parent.held.Load())
}

func TestListenersAreToldInOrderUnlessStopped(t *testing.T) {
	root, cancel := context.WithCancel(background)
	listeners, told := make([]taskctx.Listener, 4), make(chan int)
	listen := func(i int) bool {
		listeners[i].Notifier = notifier(func() { told <- i })
		return taskctx.ParentOf(root).Listen(&listeners[i])
	}
	require.True(t, listen(0) && listen(1) && listen(2) && listeners[1].Stop())
	cancel()
	assert.Equal(t, 0, <-told)
	assert.False(t, listeners[2].Stop(), "it is about to be told")
	assert.Equal(t, 2, <-told)
	assert.False(t, listen(3), "a latecomer")
}
