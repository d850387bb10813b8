package runtime_test

// Each task has its own labels and its own panic, and leaves neither on its worker.

import (
	"context"
	goruntime "runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func goroutineProfile() string {
	var text strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&text, 1)
	return text.String()
}

// ownLabels returns the calling goroutine's pprof labels, as the goroutine profile prints them.
func ownLabels() string {
	for record := range strings.SplitSeq(goroutineProfile(), "\n\n") {
		if strings.Contains(record, ".goroutineProfile+") {
			_, labels, _ := strings.Cut(record, "# labels: ")
			labels, _, _ = strings.Cut(labels, "\n")
			return labels
		}
	}
	panic("the caller is not in the goroutine profile")
}

func TestCallerKeepsItsLabels(t *testing.T) {
	rt, other := newRuntime(t, runtime.Config{Workers: 2}), newRuntime(t, runtime.Config{Workers: 2})
	forks := func(w *runtime.Worker) error { fjSteal(w, fjSomeForks, fjSomeForks); return nil }
	calls := map[string]func(context.Context) error{
		"Run":                   func(ctx context.Context) error { return rt.Run(ctx, forks) },
		"Run without its ctx":   func(context.Context) error { return rt.Run(background, forks) },
		"Run with a name":       func(ctx context.Context) error { return rt.Run(ctx, forks, task.WithName("inner")) },
		"another runtime's Run": func(ctx context.Context) error { return other.Run(ctx, forks) },
		"Do":                    func(context.Context) error { runtime.Do(func(w *runtime.Worker) { _ = forks(w) }); return nil },
		"DoContext":             func(context.Context) error { return runtime.DoContext(background, forks) },
		"Wait":                  func(context.Context) error { return errOf(submit(t, rt, succeed, task.WithName("inner"))) },
		"Group":                 func(context.Context) error { return branchings["group"](background, rt, succeed, nil) },
		"Blocking":              func(context.Context) error { runtime.Blocking(goruntime.Gosched); return nil },
	}
	for name, call := range calls {
		t.Run(name, func(t *testing.T) {
			check := func(ctx context.Context) {
				pprof.Do(ctx, pprof.Labels("phase", "mine"), func(ctx context.Context) {
					before := ownLabels()
					assert.Contains(t, before, `"phase":"mine"`)
					assert.NoError(t, call(ctx))
					assert.Equal(t, before, ownLabels())
				})
			}
			inTask(t, rt, check, task.WithName("outer"))
			check(background)
		})
	}
}

func TestTaskBearsNoLabelsOfTheOneBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		hold := occupy(t, rt, 1)
		var seen journal[string]
		look := func() { seen.add(ownLabels()) }
		litter := func() { pprof.SetGoroutineLabels(pprof.WithLabels(background, pprof.Labels("left", "behind"))) }
		const each = 20 // most bare tasks take a shorter path than those that are sampled
		for range each {
			require.NoError(t, rt.Go(background, litter))
			require.NoError(t, rt.Go(background, look))
			submit(t, rt, func(context.Context) error { litter(); return nil })
			submit(t, rt, func(context.Context) error { look(); return nil })
			submit(t, rt, succeed, task.WithName("earlier"))
			require.NoError(t, rt.Go(background, look))
		}
		hold.open()
		synctest.Wait()
		require.Len(t, seen.all(), 3*each)
		for _, labels := range seen.all() {
			require.Equal(t, `{"pilfer.queue":"default", "pilfer.runtime":"pilfer"}`, labels)
		}
	})
}

func TestIdleGoroutinesBearNoLabelsOfFinishedTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		name := task.WithName("finished")
		inTask(t, rt, func(ctx context.Context) {
			assert.Contains(t, goroutineProfile(), `"finished"`)
			doContext(func(w *runtime.Worker) { fjSteal(w, fjNothing, fjNothing) })
			assert.NoError(t, branchings["group"](ctx, rt, succeed, []task.Option{name}))
			submit(t, rt, succeed, task.WithDelay(patience)) // which starts the timers' goroutine
		}, name)
		synctest.Wait()
		assert.NotContains(t, goroutineProfile(), `"finished"`)
	})
}

//go:noinline
func firstTasksBug(p *int) int { return *p }

//go:noinline
func secondTasksBug(p *int) int { return *p }

// Both panics have the very same value.
func TestPanicDoesNotInheritTheStackOfAnEarlierTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		var second job
		fjRun(t, rt, func(w *runtime.Worker) {
			assert.Panics(t, func() { fjSteal(w, fjNothing, func(*runtime.Worker) { firstTasksBug(nil) }) })
			occupy(t, rt, 1) // so that the next task follows on this goroutine
			second = submit(t, rt, func(context.Context) error { secondTasksBug(nil); return nil })
		})
		var p *task.PanicError
		require.ErrorAs(t, errOf(second), &p)
		assert.Contains(t, string(p.Stack), "secondTasksBug")
	})
}
