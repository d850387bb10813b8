package runtime_test

import (
	"context"
	"errors"
	goruntime "runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	background = context.Background()
	errBoom    = errors.New("boom")
)

// patience is how long a test waits for what should come at once. It only
// turns a hang into a failure.
const patience = time.Minute

// inBubble is t.Run under testing/synctest. There time is fake, a deadlock is
// found at once, and synctest.Wait returns when the runtime has done all it can.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// newRuntime returns a runtime that must drain, with its counters in balance,
// when the test ends. Panics are not logged.
func newRuntime(t testing.TB, cfg runtime.Config) *runtime.Runtime {
	t.Helper()
	if cfg.OnPanic == nil {
		cfg.OnPanic = func(*task.PanicError) {}
	}
	rt, err := runtime.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(background, patience)
		defer cancel()
		if assert.NoError(t, rt.Shutdown(ctx), "the runtime did not drain") {
			assertBalanced(t, rt.Stats())
		}
	})
	return rt
}

func assertBalanced(t testing.TB, s stats.Snapshot) {
	t.Helper()
	if prim.KeepsStats {
		assert.Equal(t, s.Submitted, s.Completed+s.Failed+s.Canceled+s.TimedOut, "submitted against ended")
	}
	assert.Zero(t, s.Depth, "depth at rest")
	assert.Zero(t, s.Deferred, "deferred tasks at rest")
}

// needsStats skips a test of what the tag pilfer_nostats switches off.
func needsStats(t *testing.T) {
	if !prim.KeepsStats {
		t.Skip("the statistics are off")
	}
}

func newQueue(t testing.TB, rt *runtime.Runtime, cfg runtime.QueueConfig) *runtime.Queue {
	t.Helper()
	if cfg.Name == "" {
		cfg.Name = "q"
	}
	q, err := rt.NewQueue(cfg)
	require.NoError(t, err)
	return q
}

// A job is the future of a task without a value.
type job = *task.Future[struct{}]

// trySubmit is Submit for a function without a value.
func trySubmit(ctx context.Context, to runtime.Executor, fn func(context.Context) error, opts ...task.Option) (job, error) {
	return runtime.Submit(ctx, to, func(ctx context.Context) (struct{}, error) { return struct{}{}, fn(ctx) }, opts...)
}

// submit is trySubmit under the background context, and must be accepted.
func submit(t testing.TB, to runtime.Executor, fn func(context.Context) error, opts ...task.Option) job {
	t.Helper()
	return submitIn(background, t, to, fn, opts...)
}

func submitIn(ctx context.Context, t testing.TB, to runtime.Executor, fn func(context.Context) error, opts ...task.Option) job {
	t.Helper()
	f, err := trySubmit(ctx, to, fn, opts...)
	require.NoError(t, err)
	return f
}

// errOf waits for f and returns its error.
func errOf[T any](f *task.Future[T]) error {
	_, err := f.Wait(background)
	return err
}

// Functions for tasks.

func noop()                          {}
func succeed(context.Context) error  { return nil }
func failBoom(context.Context) error { return errBoom }

func untilCanceled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func mustNotRun(t testing.TB) func(context.Context) error {
	return func(context.Context) error {
		t.Error("a task ran that should not have")
		return nil
	}
}

// A gate holds goroutines until it is opened, at the latest when the test ends.
type gate struct {
	c    chan struct{}
	open func()
}

func newGate(t testing.TB) gate {
	c := make(chan struct{})
	g := gate{c, sync.OnceFunc(func() { close(c) })}
	t.Cleanup(g.open)
	return g
}

func (g gate) wait() { <-g.c }

// task is a task that holds its worker until g opens.
func (g gate) task(context.Context) error {
	g.wait()
	return nil
}

// occupy holds n workers until the gate is opened.
func occupy(t testing.TB, to runtime.Executor, n int) gate {
	t.Helper()
	g := newGate(t)
	for range n {
		started := make(chan struct{})
		submit(t, to, func(context.Context) error { close(started); g.wait(); return nil })
		<-started
	}
	return g
}

// A journal is what tasks did, in order.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) add(v T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, v)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

// fn and task return functions that add v.
func (j *journal[T]) fn(v T) func() { return func() { j.add(v) } }

func (j *journal[T]) task(v T) func(context.Context) error {
	return func(context.Context) error { j.add(v); return nil }
}

// async calls fn on a new goroutine, and delivers its error.
func async(fn func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	return result
}

// scaled returns full, or a tenth of it in a short or slow run.
func scaled(full int) int {
	if testing.Short() || prim.Race {
		return full / 10
	}
	return full
}

// liveHeap returns the bytes that are reachable. It collects twice, because what lies in a
// sync.Pool outlives one collection.
func liveHeap() int64 {
	var m goruntime.MemStats
	goruntime.GC()
	goruntime.GC()
	goruntime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// goroutineCount stops the world to count. runtime.NumGoroutine does not, and while a collection
// frees the stacks of goroutines that have ended, it counts those too, by the thousand.
func goroutineCount() int {
	n, _ := goruntime.GoroutineProfile(make([]goruntime.StackRecord, 1))
	return n
}
