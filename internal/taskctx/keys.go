package taskctx

// Keys that the standard library keeps to itself. Each is learned by watching a function ask for it.

import (
	"context"
	"runtime/trace"
)

var (
	// causeKey is the key by which package context looks for a context of its own: to
	// read a cause from it, or to attach a derived context to it.
	causeKey = keyAskedBy(func(ctx context.Context) { _ = context.Cause(ctx) })

	// traceKey is the key under which package runtime/trace keeps a context's task. Log
	// asks for it before it finds that nobody traces.
	traceKey = keyAskedBy(func(ctx context.Context) { trace.Log(ctx, "pilfer", "") })
)

func keyAskedBy(ask func(context.Context)) any {
	var spy keySpy
	ask(&spy)
	return spy.key
}

type keySpy struct {
	context.Context
	key any
}

func (*keySpy) Err() error          { return context.Canceled }
func (s *keySpy) Value(key any) any { s.key = key; return nil }

// HasTraceTask reports whether ctx belongs to a task of package runtime/trace. A flight
// recorder keeps tracing on for good, so trace.IsEnabled does not show that a call is traced.
func HasTraceTask(ctx context.Context) bool { return ctx.Value(traceKey) != nil }
