package future_test

import (
	"context"
	"io"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/sched/schedtest"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
)

// A fakeTask counts what its Cell asks of it.
type fakeTask struct {
	wait.Relay
	waiters future.Waiters
	watches atomic.Int32
}

func (t *fakeTask) Watch(taskctx.Parent)     { t.watches.Add(1) }
func (t *fakeTask) Waiters() *future.Waiters { return &t.waiters }

func newFuture(task *fakeTask) *future.Of[int] {
	f := new(future.Of[int])
	f.Cell().Task = task
	return f
}

func resolve(f *future.Of[int], value int, err error) {
	f.Set(value)
	future.Tell(nil, f.Cell().Resolve(1, err))
}

type listener func() future.Listeners

func (l listener) Resolved(*sched.Worker) future.Listeners { return l() }

func node(fn func()) *list.Node[future.Listener] {
	return &list.Node[future.Listener]{Value: listener(func() future.Listeners { fn(); return future.Listeners{} })}
}

func TestWaitReturnsTheResultOrItsContextsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		task := new(fakeTask)
		f := newFuture(task)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for range 2 {
			_, err := f.Wait(ctx)
			assert.Equal(t, context.DeadlineExceeded, err)
		}
		assert.Positive(t, task.watches.Load())

		time.AfterFunc(time.Second, func() { resolve(f, 42, io.EOF) })
		for _, ctx := range []context.Context{t.Context(), ctx} {
			value, err := f.Wait(ctx)
			assert.Equal(t, 42, value)
			assert.Equal(t, io.EOF, err)
		}
	})
}

// A waiter is recycled, so a signal left in one would wake the next wait early.
func TestWaitThatGivesUpAsTheCellResolvesLeavesNoSignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		task := new(fakeTask)
		for i := range 2000 {
			f := newFuture(task)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			time.AfterFunc(time.Second, func() { resolve(f, i, nil) })
			if value, err := f.Wait(ctx); err == nil {
				require.Equal(t, i, value)
			}
			cancel()
		}
	})
}

func TestOnlyATaskThatWaitsLendsItsSlotAndPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		task, b := new(fakeTask), schedtest.New(t, sched.Config{Slots: 1})
		f := newFuture(task)
		await := func(*sched.Worker) { _, _ = f.Wait(t.Context()) }
		go await(nil)
		b.StartAt(2, await)
		synctest.Wait()
		assert.EqualValues(t, 1, b.Suspended.Load())
		assert.Equal(t, wait.At(2), task.Node().Claim())

		resolve(f, 0, nil)
		synctest.Wait()
		assert.Zero(t, b.Suspended.Load())
		assert.Zero(t, task.Node().Claim())
	})
}

// What a Worker waits with is recycled too.
func TestTaskThatGivesUpAsTheCellResolvesIsWokenOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		task, done := new(fakeTask), make(chan struct{})
		schedtest.New(t, sched.Config{Slots: 1}).Start(func(*sched.Worker) {
			defer close(done)
			for i := range 2000 {
				f, start := newFuture(task), time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				time.AfterFunc(time.Second, func() { resolve(f, i, nil) })
				value, err := f.Wait(ctx)
				cancel()
				if !assert.True(t, time.Since(start) == time.Second && (value == i || err != nil), "round %d", i) {
					return
				}
			}
		})
		<-done
		assert.Zero(t, task.Node().Claim())
	})
}

func TestSetYieldsCellsAsTheyResolve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		task, done := new(fakeTask), make(chan struct{})
		fs := []*future.Of[int]{newFuture(task), newFuture(task), newFuture(task), newFuture(task)}
		resolve(fs[2], 0, nil)
		time.AfterFunc(2*time.Second, func() { resolve(fs[3], 0, nil); resolve(fs[0], 0, nil) })
		schedtest.New(t, sched.Config{Slots: 1}).StartAt(1, func(*sched.Worker) {
			defer close(done)
			set := future.NewSet([]*future.Cell{fs[0].Cell(), fs[1].Cell(), fs[2].Cell(), fs[3].Cell()})
			defer set.Close()
			assert.Equal(t, wait.At(1), task.Node().Claim())
			soon, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			for _, want := range []int{2, 3, 0} {
				i, err := set.Next(t.Context())
				assert.NoError(t, err)
				if assert.Equal(t, want, i); i == 2 {
					_, err = set.Next(soon)
					assert.Equal(t, context.DeadlineExceeded, err)
				}
			}
		})
		<-done
		assert.Zero(t, task.Node().Claim())
		unheard := fs[1].Cell().Resolve(1, nil)
		assert.Zero(t, unheard.Len(), "Close leaves no listener")
	})
}

func TestDoneIsOneChannelThatClosesWithTheCell(t *testing.T) {
	early, late := newFuture(new(fakeTask)), newFuture(new(fakeTask))
	done := early.Cell().Done()
	select {
	case <-done:
		t.Error("closed before the Cell resolved")
	default:
	}
	resolve(early, 0, nil)
	resolve(late, 0, nil)
	assert.Equal(t, done, early.Cell().Done())
	<-done
	<-late.Cell().Done()
}

func TestDoneIsClosedForWhoeverHasSeenTheResult(t *testing.T) {
	for range 50_000 {
		cell := newFuture(new(fakeTask)).Cell()
		cell.Done()
		go cell.Resolve(future.AnyOutcome, nil)
		for spins := 1; !cell.Resolved(); spins++ {
			if spins%4096 == 0 {
				runtime.Gosched()
			}
		}
		select {
		case <-cell.Done():
		default:
			t.Fatal("Done is open")
		}
	}
}

func TestWaitEndsWithItsContextWhileOtherListenersAreBeingTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 1})
		f, returned := newFuture(new(fakeTask)), make(chan struct{}, 2)
		ctx, cancel := context.WithCancel(context.Background())
		await := func(*sched.Worker) {
			_, _ = f.Wait(ctx)
			returned <- struct{}{}
		}
		b.Start(await)
		go await(nil)
		synctest.Wait()
		untold := f.Cell().Resolve(future.AnyOutcome, nil)
		cancel()
		synctest.Wait()
		assert.Len(t, returned, 2)
		future.Tell(nil, untold)
	})
}

// A doneWithoutError is a context that breaks its contract.
type doneWithoutError struct {
	context.Context
	done chan struct{}
}

func (c doneWithoutError) Done() <-chan struct{} { return c.done }

func TestWaitUnderAFaultyContextMakesUpNoResult(t *testing.T) {
	ctx := doneWithoutError{context.Background(), make(chan struct{})}
	close(ctx.done)
	_, err := newFuture(new(fakeTask)).Wait(ctx)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestListenersAreToldOnceInOrderUnlessForgotten(t *testing.T) {
	var cell future.Cell
	told := ""
	a, b, c := node(func() { told += "a" }), node(func() { told += "b" }), node(func() { told += "c" })
	require.True(t, cell.Listen(a) && cell.Listen(b) && cell.Listen(c))
	assert.True(t, cell.Forget(b))
	assert.False(t, cell.Forget(b))

	listeners := cell.Resolve(3, io.EOF)
	assert.False(t, cell.Forget(c), "it is about to be told")
	assert.False(t, cell.Listen(b))
	future.Tell(nil, listeners)
	assert.Equal(t, "ac", told)
	assert.Equal(t, 3, cell.Outcome())
	assert.Equal(t, io.EOF, cell.Err())
}

func TestTellUnwindsAChainInALoop(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	cells := make([]future.Cell, 100_000)
	for i := range cells[1:] {
		cells[i].Listen(&list.Node[future.Listener]{Value: listener(func() future.Listeners { return cells[i+1].Resolve(1, nil) })})
	}
	future.Tell(nil, cells[0].Resolve(1, nil))
	assert.True(t, cells[len(cells)-1].Resolved())
}

func TestTellGoesOnAfterGoexit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cell future.Cell
		told := 0
		for range 3 {
			cell.Listen(node(func() { told++; runtime.Goexit() }))
		}
		go future.Tell(nil, cell.Resolve(1, nil))
		synctest.Wait()
		assert.Equal(t, 3, told)
	})
}
