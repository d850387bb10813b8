package otel_test

import (
	"context"
	"io"
	goruntime "runtime"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/otel"
	"github.com/pilfer/pilfer/task"
)

type requestKey struct{}

// heapInUse collects twice, because what lies in a sync.Pool outlives one collection.
func heapInUse() int64 {
	goruntime.GC()
	goruntime.GC()
	var m goruntime.MemStats
	goruntime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestTaskThatResubmitsItselfKeepsNoEarlierSpans(t *testing.T) {
	const rounds = 10_000
	around, err := otel.Around(otel.Config{TracerProvider: sdktrace.NewTracerProvider()}, "shop")
	require.NoError(t, err)
	rt, err := runtime.New(runtime.Config{Workers: 1, Around: around})
	require.NoError(t, err)
	defer rt.Close()

	type body = func(context.Context) error
	for name, resubmit := range map[string]func(context.Context, body){
		"plainly":        func(ctx context.Context, fn body) { submit(ctx, t, rt, fn) },
		"with a timeout": func(ctx context.Context, fn body) { submit(ctx, t, rt, fn, task.WithTimeout(time.Hour)) },
		"in a group":     func(ctx context.Context, fn body) { rt.NewGroup(ctx).Go(fn) },
	} {
		left, last := rounds, make(chan context.Context)
		var again body
		again = func(ctx context.Context) error {
			if left--; left == 0 {
				last <- ctx
			} else {
				resubmit(ctx, again)
			}
			return nil
		}
		before := heapInUse()
		resubmit(context.WithValue(context.Background(), requestKey{}, name), again)
		ctx := <-last
		assert.Less(t, heapInUse()-before, int64(100*rounds), "%s: a span takes over 1,000 bytes", name)
		assert.Equal(t, name, ctx.Value(requestKey{}))
	}
}

func TestTracedContextIsStillTheTasks(t *testing.T) {
	rt := newSDK(t).runtime()
	derived := make(chan context.Context, 1)
	f := submit(t.Context(), t, rt, func(ctx context.Context) error {
		name, _ := pprof.Label(ctx, "pilfer.task")
		assert.Equal(t, "named", name)
		before := goroutineCount()
		for range 200 {
			_, cancel := context.WithCancel(ctx)
			t.Cleanup(cancel)
		}
		assert.Less(t, goroutineCount()-before, 20)
		child, cancel := context.WithCancel(ctx)
		t.Cleanup(cancel)
		derived <- child
		<-ctx.Done()
		return ctx.Err()
	}, task.WithName("named"))
	child := <-derived
	f.Cancel()
	<-child.Done()
	_, err := f.Wait(t.Context())
	assert.ErrorIs(t, err, context.Canceled)
}

func TestEachPeriodicRunIsATraceLinkedToTheSubmitters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const runs = 3
		s := newSDK(t)
		ctx, request := s.tracer.Start(t.Context(), "request")
		left := runs
		_, err := submit(ctx, t, s.runtime(), func(context.Context) error {
			if left--; left == 0 {
				return io.EOF
			}
			return nil
		}, task.WithName("tick"), task.WithPeriod(time.Minute)).Wait(ctx)
		require.ErrorIs(t, err, io.EOF)

		traces := map[string]bool{request.SpanContext().TraceID().String(): true}
		for _, span := range s.named("tick") {
			traces[span.SpanContext.TraceID().String()] = true
			assert.False(t, span.Parent.IsValid())
			require.Len(t, span.Links, 1)
			assert.Equal(t, request.SpanContext(), span.Links[0].SpanContext)
		}
		assert.Len(t, traces, 1+runs)
	})
}

// goroutineCount stops the world to count. runtime.NumGoroutine does not, and while a collection
// frees the stacks of goroutines that have ended, it counts those too, by the thousand.
func goroutineCount() int {
	n, _ := goruntime.GoroutineProfile(make([]goruntime.StackRecord, 1))
	return n
}
