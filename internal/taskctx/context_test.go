package taskctx_test

import (
	"context"
	"fmt"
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

func TestChildrenGetTheEndThatCameFirst(t *testing.T) {
	root := newCountingParent() // whose news never arrives
	parent := childOf(root)
	child := childOf(parent)
	child.Done()
	close(root.done)
	parent.Cancel(context.Canceled, io.EOF)
	assert.Equal(t, context.DeadlineExceeded, context.Cause(parent))
	assert.Equal(t, context.DeadlineExceeded, context.Cause(child))
}

// Package context gives one channel to all that end before they are asked for theirs.
func TestParentsThatHaveEndedKeepTheirOwnCauses(t *testing.T) {
	for i := range 10_000 {
		parent, cancel := context.WithCancelCause(background)
		cause := fmt.Errorf("cause %d", i)
		cancel(cause)
		require.Same(t, cause, context.Cause(childOf(parent)))
	}
}

// A plain wraps a context and hides its other methods.
type plain struct{ context.Context }

func TestPrintingReadsNothingThatChanges(t *testing.T) {
	root, cancel := context.WithCancel(background)
	c := childOf(childOf(root))
	timed := taskctx.NewTimed(c, time.Now())
	var wg sync.WaitGroup
	for _, change := range []func(){cancel, c.Finish, timed.Expire, func() { timed.Deadline() }} {
		wg.Go(change)
	}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
		assert.Equal(t, "context.Background.WithCancel.WithTask", fmt.Sprintf(verb, c))
		assert.Equal(t, "context.Background.WithCancel.WithTask", fmt.Sprintf(verb, timed))
	}
	assert.Equal(t, "taskctx_test.plain.WithTask.WithoutCancel", fmt.Sprint(context.WithoutCancel(childOf(plain{c}))))
	wg.Wait()
}

func TestAfterFuncRunsOnceUnlessStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, calls := childOf(background), make(chan string, 4)
		c := childOf(parent)
		after := func(name string) func() bool { return context.AfterFunc(c, func() { calls <- name }) }
		kept, stopped := after("kept"), after("stopped")
		c.Finish()
		assert.True(t, stopped())
		assert.False(t, stopped())
		parent.Cancel(context.Canceled, io.EOF)
		assert.Equal(t, "kept", <-calls)
		assert.False(t, kept())
		late := c.AfterFunc(func() { calls <- "late" })
		assert.Equal(t, "late", <-calls)
		assert.False(t, late())
		synctest.Wait()
		assert.Empty(t, calls)
	})
}

func TestLabelsGoBeforeTheParentsValues(t *testing.T) {
	parent := context.WithValue(context.WithValue(background, key("label"), "parent's"), key("other"), "parent's")
	c := new(taskctx.Context)
	c.Init(taskctx.ParentOf(parent), &taskctx.Labels{Context: context.WithValue(background, key("label"), "own")})
	assert.Equal(t, "own", c.Value(key("label")))
	assert.Equal(t, "parent's", c.Value(key("other")))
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
	assert.False(t, ok, "the return of the task above may spare it")
}

// goroutineCount is exact, unlike runtime.NumGoroutine during a collection.
func goroutineCount() int {
	n, _ := runtime.GoroutineProfile(make([]runtime.StackRecord, 1))
	return n
}

func TestDerivedContextsTakeNoGoroutine(t *testing.T) {
	root, cancel := context.WithCancel(background)
	defer cancel()
	parent := childOf(root)
	before := goroutineCount()
	for range 100 {
		_, release := context.WithCancel(parent)
		t.Cleanup(release)
		childOf(context.WithValue(parent, key("wrapper"), true)).Done()
	}
	assert.Less(t, goroutineCount()-before, 10)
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

// A countingParent counts the callbacks that it holds, and never calls them.
type countingParent struct {
	context.Context
	done chan struct{}
	held atomic.Int32
}

func newCountingParent() *countingParent {
	return &countingParent{Context: background, done: make(chan struct{})}
}

func (p *countingParent) Done() <-chan struct{} { return p.done }

func (p *countingParent) Err() error {
	if isClosed(p.done) {
		return context.DeadlineExceeded
	}
	return nil
}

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
