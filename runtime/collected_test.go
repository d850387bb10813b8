package runtime_test

// Nothing that has ended may hold more than its own result. Each request here has a large
// value, in its context and in its function. However its task ends, the value must be
// collected while the runtime, the server's context and the task's future all live on.

import (
	"context"
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

type payload [1 << 16]byte

// A request is what a way of ending has to work with.
type request struct {
	*testing.T
	rt     *runtime.Runtime
	q      *runtime.Queue
	cancel func() // ends its context
	// start submits body in the way under test. A refusal is no failure.
	start func(body func(context.Context) error, opts ...task.Option)
	// future is that of the last start, or nil if the way of submitting gives none.
	future job
	keep   func(any) // holds something for as long as the runtime
}

// stop cancels the task in the most direct way that there is.
func (r *request) stop() {
	synctest.Wait()
	if r.future != nil {
		r.future.Cancel()
	} else {
		r.cancel()
	}
}

func (r *request) other(body func(context.Context) error, opts ...task.Option) job {
	f := submit(r, r.q, body, opts...)
	r.keep(f)
	return f
}

var waysToEnd = map[string]struct {
	queue       runtime.QueueConfig
	outsideOnly bool // a task's child cannot end so
	play        func(*request)
}{
	"completed":   {play: func(r *request) { r.start(succeed) }},
	"failed":      {play: func(r *request) { r.start(failBoom) }},
	"panicked":    {play: func(r *request) { r.start(func(context.Context) error { panic("boom") }) }},
	"Goexit":      {play: func(r *request) { r.start(func(context.Context) error { goruntime.Goexit(); return nil }) }},
	"timed out":   {play: func(r *request) { r.start(untilCanceled, task.WithTimeout(time.Second)) }},
	"with a name": {play: func(r *request) { r.start(succeed, task.WithName("n"), task.WithTenant("t", 1), task.WithKey("k")) }},
	"before its timeout": {play: func(r *request) {
		r.start(func(ctx context.Context) error {
			r.keep(ctx.Done())
			_, cancel := context.WithTimeout(context.WithValue(ctx, contextKey{}, "span"), time.Second)
			cancel()
			_, cancel = context.WithTimeout(ctx, time.Second)
			cancel()
			return nil
		}, task.WithTimeout(24*time.Hour))
	}},
	"having left its Done channel": {play: func(r *request) {
		r.start(func(ctx context.Context) error { r.keep(ctx.Done()); return nil })
	}},
	"having waited for a child": {play: func(r *request) {
		r.start(func(ctx context.Context) error {
			child := submitIn(ctx, r, r.q, succeed)
			r.keep(child)
			_, err := child.Wait(ctx)
			return err
		})
	}},
	"having given up a wait": {play: func(r *request) {
		endless := r.other(succeed, task.WithDelay(24*time.Hour))
		r.start(func(ctx context.Context) error { _, err := endless.Wait(ctx); return err }, task.WithTimeout(time.Second))
	}},
	"having forked": {play: func(r *request) {
		r.start(func(ctx context.Context) error {
			return runtime.DoContext(ctx, func(w *runtime.Worker) error {
				countLeaves(w, 0, 8, func(int) { runtime.Blocking(func() { time.Sleep(time.Second); goruntime.KeepAlive(ctx) }) })
				return nil
			})
		})
	}},
	"leaving a child of its own": {play: func(r *request) {
		r.start(func(context.Context) error { r.other(succeed, task.WithDelay(24*time.Hour)); return nil })
	}},
	"before a dependent": {play: func(r *request) {
		if r.start(succeed, task.WithDelay(time.Second)); r.future != nil {
			r.other(succeed, task.After(r.future), task.WithDelay(24*time.Hour))
		}
	}},
	"before the next of its key": {play: func(r *request) {
		r.start(succeed, task.WithKey("k"), task.WithDelay(time.Second))
		synctest.Wait()
		r.other(succeed, task.WithKey("k"), task.WithDelay(24*time.Hour))
	}},

	"canceled while it runs":    {play: func(r *request) { r.start(untilCanceled); r.stop() }},
	"canceled in the queue":     {play: func(r *request) { r.q.Pause(); r.start(succeed); r.stop() }},
	"canceled in its delay":     {play: func(r *request) { r.start(succeed, task.WithDelay(24*time.Hour)); r.stop() }},
	"canceled between its runs": {play: func(r *request) { r.start(succeed, task.WithPeriod(24*time.Hour)); r.stop() }},
	"canceled in its backoff": {play: func(r *request) {
		r.start(failBoom, task.WithRetry(task.Retry{Attempts: 2, Backoff: 24 * time.Hour}))
		r.stop()
	}},
	"canceled behind its key": {play: func(r *request) {
		r.other(succeed, task.WithKey("k"), task.WithDelay(24*time.Hour))
		r.start(succeed, task.WithKey("k"))
		r.stop()
	}},
	"canceled before its dependency": {play: func(r *request) {
		r.start(succeed, task.After(r.other(succeed, task.WithDelay(24*time.Hour))))
		r.stop()
	}},
	"its context ended while it ran": {play: func(r *request) { r.start(untilCanceled); synctest.Wait(); r.cancel() }},
	"its context ended in its delay": {play: func(r *request) { r.start(succeed, task.WithDelay(24*time.Hour)); r.cancel() }},
	"its dependency failed":          {play: func(r *request) { r.start(succeed, task.After(r.other(failBoom, task.WithDelay(time.Second)))) }},
	"out of attempts":                {play: func(r *request) { r.start(failBoom, task.WithRetry(task.Retry{Attempts: 3, Backoff: time.Second})) }},
	"cleared":                        {play: func(r *request) { r.q.Pause(); r.start(succeed); synctest.Wait(); r.q.Clear() }},
	"its queue closed between its runs": {play: func(r *request) {
		r.start(succeed, task.WithPeriod(24*time.Hour))
		synctest.Wait()
		assert.NoError(r, r.q.Close())
	}},

	"its context ended at the bound": {
		outsideOnly: true, queue: runtime.QueueConfig{Size: 1},
		play: func(r *request) {
			r.q.Pause()
			r.other(succeed)
			time.AfterFunc(time.Millisecond, r.cancel)
			r.start(succeed)
		},
	},
	"refused": {
		outsideOnly: true,
		queue:       runtime.QueueConfig{Size: 1, Overflow: runtime.Refuse},
		play:        func(r *request) { r.q.Pause(); r.other(succeed); r.start(succeed) },
	},
	"dropped": {
		outsideOnly: true,
		queue:       runtime.QueueConfig{Size: 1, Overflow: runtime.DropOldest},
		play:        func(r *request) { r.q.Pause(); r.start(succeed); synctest.Wait(); r.other(succeed) },
	},
	"shed": {
		outsideOnly: true,
		queue:       runtime.QueueConfig{MaxDelay: runtime.Duration(time.Second)},
		play:        func(r *request) { r.q.Pause(); r.start(succeed) },
	},
	"not due at the shutdown": {play: func(r *request) {
		r.start(succeed, task.WithDelay(24*time.Hour))
		synctest.Wait()
		assert.NoError(r, r.rt.Close())
	}},
	"aborted by the shutdown": {play: func(r *request) {
		r.start(untilCanceled)
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		synctest.Wait()
		assert.Error(r, r.rt.Shutdown(ctx))
	}},
}

var waysToSubmit = map[string]func(context.Context, *request, func(context.Context) error, []task.Option){
	"Submit": func(ctx context.Context, r *request, fn func(context.Context) error, opts []task.Option) {
		r.future, _ = trySubmit(ctx, r.q, fn, opts...)
	},
	"Compute": func(ctx context.Context, r *request, fn func(context.Context) error, opts []task.Option) {
		r.future, _ = runtime.Compute(ctx, r.q, func(w *runtime.Worker) (struct{}, error) { return struct{}{}, fn(w.Context()) }, opts...)
	},
	"a child": func(ctx context.Context, r *request, fn func(context.Context) error, opts []task.Option) {
		assert.NoError(r, r.rt.Run(ctx, func(w *runtime.Worker) error {
			r.future, _ = trySubmit(w.Context(), r.q, fn, opts...)
			return nil
		}))
	},
	"a member": func(ctx context.Context, r *request, fn func(context.Context) error, opts []task.Option) {
		g := r.q.NewGroup(ctx, opts...)
		g.Go(fn)
		go func() { _ = g.Wait() }()
	},
}

func TestRequestIsCollectedHoweverItsTaskEnds(t *testing.T) {
	for end, way := range waysToEnd {
		for how, start := range waysToSubmit {
			if way.outsideOnly && how == "a child" {
				continue
			}
			inBubble(t, end+"/"+how, func(t *testing.T) {
				var kept journal[any]
				r := &request{T: t, rt: newRuntime(t, runtime.Config{Workers: 2}), keep: kept.add}
				r.q = newQueue(t, r.rt, way.queue)

				// The request ends with the server, unless the play calls cancel.
				parent, cancel := context.WithCancel(t.Context())
				defer cancel()
				var value weak.Pointer[payload]
				r.cancel, r.start = cancel, func(body func(context.Context) error, opts ...task.Option) {
					large := new(payload)
					value = weak.Make(large)
					fn := func(ctx context.Context) error { defer goruntime.KeepAlive(large); return body(ctx) }
					start(context.WithValue(parent, contextKey{}, large), r, fn, opts)
				}
				way.play(r)
				time.Sleep(time.Minute)
				synctest.Wait()

				if r.future != nil {
					require.NotEqual(t, task.Pending, r.future.Outcome(), "the task has not ended")
				}
				goruntime.GC()
				if value.Value() != nil {
					goruntime.GC() // a sync.Pool lets go at the second
				}
				assert.True(t, value.Value() == nil, "the request's value is alive")
				goruntime.KeepAlive(r)
			})
		}
	}
}

func TestFunctionGivenToGoIsCollectedHoweverItEnds(t *testing.T) {
	for name, end := range map[string]func(*runtime.Queue){
		"run":     (*runtime.Queue).Resume,
		"cleared": func(q *runtime.Queue) { q.Clear() },
		"dropped": func(q *runtime.Queue) { _ = q.Go(background, noop) },
	} {
		inBubble(t, name, func(t *testing.T) {
			q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{Size: 1, Overflow: runtime.DropOldest})
			q.Pause()
			large := new(payload)
			value := weak.Make(large)
			require.NoError(t, q.Go(background, func() { large[0]++ }))
			end(q)
			synctest.Wait()
			goruntime.GC()
			assert.True(t, value.Value() == nil, "what the function captured is alive")
		})
	}
}
