package runtime_test

// Pilfer's side of each difference in docs/migrating.md.

import (
	"context"
	"iter"
	goruntime "runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// isStuck reports whether result is still empty when all else in the bubble has come to rest.
func isStuck(result <-chan error) bool {
	synctest.Wait()
	return len(result) == 0
}

func TestMigratingFromErrgroup(t *testing.T) {
	inBubble(t, "the zero Group is not usable", func(t *testing.T) {
		var g runtime.Group
		g.SetLimit(-1)
		assert.PanicsWithValue(t, "pilfer: the zero Group has no runtime to run members on; make one with NewGroup", func() { g.Go(succeed) })
	})
	inBubble(t, "an error skips members, and fails TryGo", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		hold, g := occupy(t, rt, 1), rt.NewGroup(background)
		g.Go(failBoom)
		g.Go(mustNotRun(t))
		hold.open()
		synctest.Wait()
		g.Go(mustNotRun(t))
		assert.False(t, g.TryGo(mustNotRun(t)))
		assert.ErrorIs(t, g.Wait(), errBoom)
	})
	inBubble(t, "an ended context skips members, and is the error", func(t *testing.T) {
		ctx, cancel := context.WithCancel(background)
		cancel()
		g := newRuntime(t, runtime.Config{}).NewGroup(ctx)
		g.Go(mustNotRun(t))
		assert.ErrorIs(t, g.Wait(), context.Canceled)
	})
	inBubble(t, "members that wait for each other need Blocking", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		for _, lend := range []bool{false, true} {
			g, second := rt.NewGroup(background), newGate(t)
			g.Go(func(context.Context) error {
				if lend {
					runtime.Blocking(second.wait)
				}
				second.wait()
				return nil
			})
			g.Go(func(context.Context) error { second.open(); return nil })
			waited := async(g.Wait)
			assert.Equal(t, !lend, isStuck(waited))
			second.open()
			assert.NoError(t, <-waited)
		}
	})
	for overflow, want := range map[runtime.Overflow]error{
		runtime.Wait: nil, runtime.Refuse: runtime.ErrQueueFull, runtime.DropOldest: task.ErrDropped, runtime.Unbounded: nil,
	} {
		inBubble(t, "Go without a limit meets a full queue under "+overflow.String(), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1, Overflow: overflow})
			hold, g := occupy(t, rt, 1), rt.NewGroup(background)
			g.Go(succeed)
			if overflow == runtime.Wait {
				assert.False(t, g.TryGo(succeed))
			}
			added := async(func() error { g.Go(succeed); return nil })
			assert.Equal(t, overflow == runtime.Wait, isStuck(added))
			hold.open()
			<-added
			assert.ErrorIs(t, g.Wait(), want)
		})
	}
	inBubble(t, "Goexit and panics are errors", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		exits, panics := rt.NewGroup(background), rt.NewGroup(background)
		exits.Go(func(context.Context) error { goruntime.Goexit(); return nil })
		panics.Go(func(context.Context) error { panic("boom") })
		assert.ErrorIs(t, exits.Wait(), task.ErrGoexit)
		assert.ErrorAs(t, panics.Wait(), new(*task.PanicError))
	})
	inBubble(t, "a member passes the limit, and Wait cancels nothing", func(t *testing.T) {
		g := newRuntime(t, runtime.Config{}).NewGroup(background)
		g.SetLimit(1)
		var inner context.Context
		g.Go(func(context.Context) error {
			g.Go(func(ctx context.Context) error { inner = ctx; return nil })
			return nil
		})
		require.NoError(t, g.Wait())
		assert.NoError(t, inner.Err())
	})
}

func TestMigratingFromPools(t *testing.T) {
	inBubble(t, "size 0 is GOMAXPROCS, but no cap on tasks that block", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 0, QueueSize: 0})
		assert.Equal(t, goruntime.GOMAXPROCS(0), rt.Stats().IdleWorkers)
		occupy(t, rt, goruntime.GOMAXPROCS(0)+1)
		assert.Error(t, rt.Resize(0))
	})
	inBubble(t, "a queue inherits no Overflow", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, Overflow: runtime.Refuse})
		hold, q := occupy(t, rt, 1), newQueue(t, rt, runtime.QueueConfig{Size: 1})
		require.NoError(t, q.Go(background, noop))
		second := async(func() error { return q.Go(background, noop) })
		assert.True(t, isStuck(second))
		hold.open()
		assert.NoError(t, <-second)
	})
	inBubble(t, "a task submits during the stop", func(t *testing.T) {
		rt, closing := newRuntime(t, runtime.Config{}), newGate(t)
		parent := submit(t, rt, func(ctx context.Context) error { closing.wait(); return rt.Go(ctx, noop) })
		closed := async(rt.Close)
		assert.True(t, isStuck(closed))
		closing.open()
		assert.NoError(t, errOf(parent))
		assert.NoError(t, <-closed)
	})
}

func TestMigratingFromGoroutines(t *testing.T) {
	exit := func(*runtime.Worker) (struct{}, error) { goruntime.Goexit(); return struct{}{}, nil }
	inBubble(t, "Goexit beneath Run fails the calling task", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		assert.ErrorIs(t, errOf(submit(t, rt, func(ctx context.Context) error {
			_ = rt.Run(ctx, func(w *runtime.Worker) error { _, err := exit(w); return err })
			return errBoom
		})), task.ErrGoexit)
	})
	inBubble(t, "Goexit beneath Compute does not", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		assert.NoError(t, errOf(submit(t, rt, func(ctx context.Context) error {
			child, err := runtime.Compute(ctx, rt, exit)
			if err == nil {
				assert.ErrorIs(t, errOf(child), task.ErrGoexit)
			}
			return err
		})))
	})

	pull := func(seq iter.Seq[error]) error {
		next, stop := iter.Pull(seq)
		defer stop()
		err, _ := next()
		return err
	}
	for name, tt := range map[string]struct {
		first func(iter.Seq[error]) error
		stuck bool
	}{
		"a wait beneath iter.Pull keeps the worker": {pull, true},
		"unless the task pulls in Blocking": {first: func(seq iter.Seq[error]) (err error) {
			runtime.Blocking(func() { err = pull(seq) })
			return err
		}},
		"or ranges": {first: func(seq iter.Seq[error]) (err error) {
			for err = range seq {
				continue
			}
			return err
		}},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			untilGivingUp, giveUp := context.WithCancel(background)
			defer giveUp()
			parent := submit(t, rt, func(ctx context.Context) error {
				child := submitIn(ctx, t, rt, succeed)
				return tt.first(func(yield func(error) bool) {
					_, err := child.Wait(untilGivingUp)
					yield(err)
				})
			})
			assert.Equal(t, tt.stuck, isStuck(async(func() error { return errOf(parent) })))
		})
	}
}
