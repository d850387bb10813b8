package otel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/stats/internal/export"
	"github.com/pilfer/pilfer/task"
)

// Around returns a function for the Config.Around of the runtime with that name.
//
// It makes a span of each attempt, beneath the span in the submitter's context.
// The task and its forks find it in theirs. The span bears the task's name, or
// "pilfer.task", and says how long the task waited and how the attempt ended:
// "completed", "failed", "canceled" or "deadline exceeded". The last stands for
// both the task's timeout and the submitter's deadline.
//
// A periodic task has no end, so each of its runs is a trace of its own, with a link
// to the submitter's span.
//
// It also records each attempt in the histograms pilfer.task.wait and
// pilfer.task.duration, which have neither names of tasks nor tenants.
func Around(cfg Config, runtime string) (func(context.Context, task.Event, func(context.Context) error) error, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	meter := cfg.meter()
	seconds := func(name, description string) (metric.Float64Histogram, error) {
		return meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(bounds...))
	}
	wait, waitErr := seconds("pilfer.task.wait", "Time from a task being ready to the start of an attempt.")
	duration, durationErr := seconds("pilfer.task.duration", "Run time of one attempt of a task.")
	if err := errors.Join(waitErr, durationErr); err != nil {
		return nil, fmt.Errorf("otel: %w", err)
	}
	h := &hook{named(keyRuntime, runtime), cfg.tracer(), wait, duration}
	return h.around, nil
}

// bounds are in seconds. The SDK's own, which start at 5, suit milliseconds.
var bounds = []float64{1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000}

// A hook is read-only.
type hook struct {
	runtime        attribute.KeyValue
	tracer         trace.Tracer
	wait, duration metric.Float64Histogram
}

func (h *hook) around(ctx context.Context, e task.Event, run func(context.Context) error) error {
	queue, priority := named(keyQueue, e.Queue), keyPriority.String(e.Priority.String())
	attributes := append(identity(e), h.runtime, queue, priority, keyAttempt.Int(e.Attempt), keyWait.Float64(e.Wait.Seconds()))
	ctx, span := h.start(ctx, e, attributes)
	h.wait.Record(ctx, e.Wait.Seconds(), metric.WithAttributes(h.runtime, queue, priority))

	// A panic is not recovered here, so the runtime gets it with its stack untouched.
	start, end := time.Now(), crashed
	defer func() {
		outcome := keyOutcome.String(end.outcome)
		h.duration.Record(ctx, time.Since(start).Seconds(), metric.WithAttributes(h.runtime, queue, priority, outcome))
		span.SetAttributes(outcome)
		if end.errorType != "" {
			span.SetAttributes(keyErrorType.String(end.errorType))
			span.SetStatus(codes.Error, end.message)
		}
		span.End()
	}()
	err := run(ctx)
	end = endingOf(ctx, err)
	return err
}

// A traced holds a task's values with its span added.
type traced struct {
	context.Context
	untraced context.Context // the same values without the span of any task
}

// start begins the span of an attempt, and returns the task's context with that span.
//
// The span replaces that of the task's parent, and does not wrap it. Otherwise a task that
// resubmits itself would hold the spans of all its ancestors. And the result is still a
// task's context, from which package context derives others without a goroutine each.
func (h *hook) start(ctx context.Context, e task.Event, attributes []attribute.KeyValue) (context.Context, trace.Span) {
	options := []trace.SpanStartOption{trace.WithAttributes(attributes...)}
	if e.Periodic {
		options = append(options, trace.WithNewRoot())
		if submitter := trace.LinkFromContext(ctx); submitter.SpanContext.IsValid() {
			options = append(options, trace.WithLinks(submitter))
		}
	}
	parent := taskctx.ValuesOf(ctx)
	untraced := parent
	if t, ok := parent.(*traced); ok && t != ctx { // equal only if this hook is nested in another
		untraced = t.untraced
		parent = trace.ContextWithSpan(untraced, trace.SpanFromContext(t))
	}
	values, span := h.tracer.Start(parent, export.Label(cmp.Or(e.Name, "pilfer.task")), options...)
	return taskctx.WithValues(ctx, &traced{values, untraced}), span
}

// identity returns those of a task's ID, name and tenant that it has.
func identity(e task.Event) []attribute.KeyValue {
	var attributes []attribute.KeyValue
	if e.ID != 0 {
		attributes = append(attributes, keyID.Int64(int64(e.ID)))
	}
	if e.Name != "" {
		attributes = append(attributes, named(keyTask, e.Name))
	}
	if e.Tenant != "" {
		attributes = append(attributes, named(keyTenant, e.Tenant))
	}
	return attributes
}

// An ending is how an attempt ended. The span is an error if it has an errorType.
type ending struct{ outcome, errorType, message string }

var crashed = ending{"failed", "panic", "the task panicked or called Goexit"}

// endingOf takes a cancellation for no error: somebody asked for it.
func endingOf(ctx context.Context, err error) ending {
	outcome := "failed"
	switch ended := ctx.Err(); {
	case err == nil:
		return ending{outcome: "completed"}
	case errors.Is(ended, context.DeadlineExceeded):
		outcome = "deadline exceeded"
	case ended != nil && (is(err, ended) || is(err, context.Cause(ctx))):
		return ending{outcome: "canceled"}
	}
	// Sprint, unlike Error, copes with a nil pointer in err.
	return ending{outcome, fmt.Sprintf("%T", err), strings.ToValidUTF8(fmt.Sprint(err), "\uFFFD")}
}

// is is errors.Is, but false where that panics, as it does on a nil pointer with an
// Unwrap method. Tracing a task must not change how it ends.
func is(err, target error) bool {
	defer func() { _ = recover() }()
	return errors.Is(err, target)
}
