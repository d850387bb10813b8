package otel_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	goruntime "runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/pilfer/pilfer/stats/otel"
	"github.com/pilfer/pilfer/task"
)

func succeed(context.Context) error { return nil }

func TestAttemptIsASpanAndTwoMeasurements(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t)
		ctx, request := s.tracer.Start(t.Context(), "request")
		e := task.Event{
			Kind: task.Started, ID: 7, Name: "send", Queue: "mail", Tenant: "acme",
			Priority: task.High, Attempt: 2, Wait: 250 * time.Millisecond,
		}
		require.NoError(t, s.hook()(ctx, e, func(ctx context.Context) error {
			_, inner := s.tracer.Start(ctx, "inner")
			time.Sleep(3 * time.Second)
			inner.End()
			return nil
		}))

		span := s.only("send")
		assert.Equal(t, request.SpanContext(), span.Parent)
		assert.Equal(t, span.SpanContext, s.only("inner").Parent)
		assert.Equal(t, 3*time.Second, span.EndTime.Sub(span.StartTime))
		assert.Equal(t, map[string]string{
			"pilfer.runtime": "shop", "pilfer.queue": "mail", "pilfer.task": "send", "pilfer.tenant": "acme", "pilfer.id": "7",
			"pilfer.priority": "high", "pilfer.attempt": "2", "pilfer.wait": "0.25", "pilfer.outcome": "completed",
		}, attributesOf(span))
		assert.Equal(t, map[string]float64{
			"pilfer.task.wait{pilfer.priority=high,pilfer.queue=mail,pilfer.runtime=shop}":                              0.25,
			"pilfer.task.duration{pilfer.outcome=completed,pilfer.priority=high,pilfer.queue=mail,pilfer.runtime=shop}": 3,
		}, s.collect())
	})
}

func TestSpanSaysHowTheAttemptEnded(t *testing.T) {
	live, errWhy := t.Context(), errors.New("why")
	canceled, cancel := context.WithCancelCause(live)
	cancel(errWhy)
	late, stop := context.WithTimeout(live, 0)
	defer stop()

	for i, tc := range []struct {
		ctx                         context.Context
		err                         error
		outcome, errorType, message string
	}{
		{live, nil, "completed", "", ""},
		{late, nil, "completed", "", ""},
		{live, io.EOF, "failed", "*errors.errorString", "EOF"},
		{live, context.Canceled, "failed", "*errors.errorString", "context canceled"},
		{live, errors.New("a\xffb"), "failed", "*errors.errorString", "a\uFFFDb"},
		{live, (*fs.PathError)(nil), "failed", "*fs.PathError", "<nil>"},
		{canceled, io.EOF, "failed", "*errors.errorString", "EOF"},
		{canceled, (*fs.PathError)(nil), "failed", "*fs.PathError", "<nil>"},
		{canceled, fmt.Errorf("reading: %w", context.Canceled), "canceled", "", ""},
		{canceled, errWhy, "canceled", "", ""},
		{late, io.EOF, "deadline exceeded", "*errors.errorString", "EOF"},
	} {
		s := newSDK(t)
		assert.Equal(t, tc.err, s.hook()(tc.ctx, task.Event{}, func(context.Context) error { return tc.err }), i)
		span, want := s.only("pilfer.task"), sdktrace.Status{}
		if tc.errorType != "" {
			want = sdktrace.Status{Code: codes.Error, Description: tc.message}
		}
		assert.Equal(t, want, span.Status, i)
		assert.Equal(t, tc.outcome, attributesOf(span)["pilfer.outcome"], i)
		assert.Equal(t, tc.errorType, attributesOf(span)["error.type"], i)
	}
}

func TestPanicAndGoexitEndTheSpanAndGoOn(t *testing.T) {
	s := newSDK(t)
	assert.PanicsWithValue(t, "boom", func() {
		_ = s.hook()(t.Context(), task.Event{Name: "panics"}, func(context.Context) error { panic("boom") })
	})
	var wg sync.WaitGroup
	wg.Go(func() {
		_ = s.hook()(t.Context(), task.Event{Name: "exits"}, func(context.Context) error { goruntime.Goexit(); return nil })
		t.Error("Goexit returned")
	})
	wg.Wait()
	for _, name := range []string{"panics", "exits"} {
		assert.Equal(t, codes.Error, s.only(name).Status.Code)
		assert.Equal(t, "failed", attributesOf(s.only(name))["pilfer.outcome"])
	}
}

func TestNamesAreValidTextAndMakeNoSeries(t *testing.T) {
	s := newSDK(t)
	around := s.hook()
	for i := range 100 {
		require.NoError(t, around(t.Context(), task.Event{Name: fmt.Sprint("\xff", i), Tenant: fmt.Sprint("\xfe", i)}, succeed))
	}
	assert.Equal(t, `"\xfe7"`, attributesOf(s.only(`"\xff7"`))["pilfer.tenant"])
	assert.Len(t, s.collect(), 2)
}

func TestWithoutAnSDKTheTaskStillRuns(t *testing.T) {
	around, err := otel.Around(otel.Config{}, "shop")
	require.NoError(t, err)
	assert.Equal(t, io.EOF, around(t.Context(), task.Event{}, func(context.Context) error { return io.EOF }))
}
