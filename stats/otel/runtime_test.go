package otel_test

import (
	"context"
	"errors"
	"io"
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/otel"
	"github.com/pilfer/pilfer/task"
)

func (s *sdk) runtime() *runtime.Runtime {
	rt, err := runtime.New(runtime.Config{Name: "shop", Workers: 2, Around: s.hook(), OnPanic: func(*task.PanicError) {}})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { assert.NoError(s.t, rt.Close()) })
	return rt
}

func submit(ctx context.Context, t *testing.T, rt *runtime.Runtime, fn func(context.Context) error, opts ...task.Option) *task.Future[int] {
	f, err := runtime.Submit(ctx, rt, func(ctx context.Context) (int, error) { return 0, fn(ctx) }, opts...)
	require.NoError(t, err)
	return f
}

func TestSpansOfForksAndChildrenHangBeneathTheirTasks(t *testing.T) {
	s := newSDK(t)
	rt := s.runtime()
	ctx, request := s.tracer.Start(t.Context(), "request")

	stolen := make(chan struct{})
	half := func(w *runtime.Worker, first bool) int {
		_, span := s.tracer.Start(w.Context(), "half")
		defer span.End()
		if first {
			runtime.Blocking(func() { <-stolen })
		} else {
			close(stolen)
		}
		return 0
	}
	f, err := runtime.Compute(ctx, rt, func(w *runtime.Worker) (int, error) {
		runtime.Split(w, half, true, false)
		return submit(w.Context(), t, rt, succeed, task.WithName("child")).Wait(w.Context())
	}, task.WithName("parent"))
	require.NoError(t, err)
	_, err = f.Wait(ctx)
	require.NoError(t, err)

	parent := s.only("parent")
	assert.Equal(t, request.SpanContext(), parent.Parent)
	assert.Equal(t, parent.SpanContext, s.only("child").Parent)
	require.Len(t, s.named("half"), 2)
	for _, span := range s.named("half") {
		assert.Equal(t, parent.SpanContext, span.Parent)
	}
}

func TestEachAttemptHasItsOwnSpanAndWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t)
		rt := s.runtime()
		ctx, request := s.tracer.Start(t.Context(), "request")
		results := []error{io.EOF, nil}

		rt.Pause()
		f := submit(ctx, t, rt, func(context.Context) (err error) {
			err, results = results[0], results[1:]
			return err
		}, task.WithName("send"), task.WithTenant("acme", 1), task.WithRetry(task.Retry{Attempts: 2}))
		time.Sleep(3 * time.Second)
		rt.Resume()
		_, err := f.Wait(ctx)
		require.NoError(t, err)

		spans := s.named("send")
		require.Len(t, spans, 2)
		for i, want := range []map[string]string{
			{"pilfer.attempt": "1", "pilfer.wait": "3", "pilfer.outcome": "failed", "pilfer.tenant": "acme"},
			{"pilfer.attempt": "2", "pilfer.wait": "0", "pilfer.outcome": "completed", "pilfer.tenant": "acme"},
		} {
			assert.Equal(t, request.SpanContext(), spans[i].Parent)
			assert.Subset(t, attributesOf(spans[i]), want)
		}
	})
}

func TestTracingDoesNotChangeHowATaskEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t)
		rt := s.runtime()
		end := func(name string, fn func(context.Context) error) error {
			_, err := submit(t.Context(), t, rt, fn, task.WithName(name), task.WithTimeout(time.Second)).Wait(t.Context())
			assert.Equal(t, codes.Error, s.only(name).Status.Code, name)
			return err
		}

		p, ok := errors.AsType[*task.PanicError](end("panics", explode))
		require.True(t, ok)
		assert.Equal(t, "boom", p.Value)
		assert.Contains(t, string(p.Stack), "explode")
		assert.ErrorIs(t, end("exits", func(context.Context) error { goruntime.Goexit(); return nil }), task.ErrGoexit)
		assert.ErrorIs(t, end("slow", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }), context.DeadlineExceeded)
		assert.Equal(t, "deadline exceeded", attributesOf(s.only("slow"))["pilfer.outcome"])
	})
}

func explode(context.Context) error { panic("boom") }

func TestBareGoAndGroupMembersAreTracedAndCounted(t *testing.T) {
	s := newSDK(t)
	rt := s.runtime()
	_, err := otel.Observe(s.config, rt)
	require.NoError(t, err)
	ctx, request := s.tracer.Start(t.Context(), "request")

	require.NoError(t, rt.Go(ctx, func() {}))
	g := rt.NewGroup(ctx)
	g.Go(succeed)
	require.NoError(t, g.Wait())
	require.NoError(t, rt.Close())

	require.Len(t, s.named("pilfer.task"), 2)
	for _, span := range s.named("pilfer.task") {
		assert.Equal(t, request.SpanContext(), span.Parent)
	}
	assert.EqualValues(t, 2, s.collect()["pilfer.tasks.completed{pilfer.queue=default,pilfer.runtime=shop}"])
}
