package runtime_test

import (
	"bytes"
	"context"
	"io/fs"
	"log"
	goruntime "runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

//go:noinline
func explode() { panic(errBoom) }

var crashes = map[string]func(){"panic": explode, "Goexit": goruntime.Goexit}

// defaultLog collects what log/slog's default logger writes until the test ends.
// Read it only once the runtime is at rest.
func defaultLog(t *testing.T) *bytes.Buffer {
	logged, before := new(bytes.Buffer), log.Writer()
	log.SetOutput(logged)
	t.Cleanup(func() { log.SetOutput(before) })
	return logged
}

func TestPanicIsReportedOnceAndAtOnceWithItsStack(t *testing.T) {
	for name, enter := range entrances {
		inBubble(t, name, func(t *testing.T) {
			var reports journal[*task.PanicError]
			rt := newRuntime(t, runtime.Config{OnPanic: reports.add})
			require.NoError(t, enter(background, rt, explode))
			synctest.Wait()
			require.Len(t, reports.all(), 1, "although nobody waits")
			assert.Equal(t, errBoom, reports.all()[0].Value)
			assert.Contains(t, string(reports.all()[0].Stack), "runtime_test.explode")
			require.NoError(t, rt.Close())
			assert.Len(t, reports.all(), 1)
		})
	}
}

func TestPanicIsTheErrorOfWhoeverWaits(t *testing.T) {
	for name, wait := range nestedWaits {
		inBubble(t, name, func(t *testing.T) {
			var reports journal[*task.PanicError]
			rt := newRuntime(t, runtime.Config{Workers: 1, OnPanic: reports.add})
			err := errOf(submit(t, rt, func(context.Context) error {
				return wait(rt, func() error { explode(); return nil })
			}))
			var panicErr *task.PanicError
			require.ErrorAs(t, err, &panicErr)
			assert.ErrorIs(t, err, errBoom)
			assert.Equal(t, []*task.PanicError{panicErr}, reports.all())
		})
	}
}

func TestPanicWithNilIsAPanic(t *testing.T) {
	var nothing any
	err := errOf(submit(t, newRuntime(t, runtime.Config{}), func(context.Context) error { panic(nothing) }))
	assert.ErrorAs(t, err, new(*goruntime.PanicNilError))
}

func TestPanicIsLoggedByDefault(t *testing.T) {
	logged := defaultLog(t)
	rt, err := runtime.New(runtime.Config{})
	require.NoError(t, err)
	require.NoError(t, rt.Go(background, explode))
	require.NoError(t, rt.Close())
	assert.Contains(t, logged.String(), "ERROR pilfer: task panicked panic=boom")
	assert.Contains(t, logged.String(), "runtime_test.explode")
}

func TestGoexitFailsTheTaskAndIsNoPanic(t *testing.T) {
	rt := newRuntime(t, runtime.Config{OnPanic: func(e *task.PanicError) { t.Error(e) }})
	f := submit(t, rt, func(context.Context) error { goruntime.Goexit(); return nil })
	assert.Equal(t, task.ErrGoexit, errOf(f))
	assert.Equal(t, task.Failed, f.Outcome())
}

func TestCrashLosesNoWorker(t *testing.T) {
	for name, crash := range crashes {
		t.Run(name, func(t *testing.T) {
			atEachDoor(t, runtime.Config{}, func(t *testing.T, d door) {
				var ran journal[int]
				for i := range 5 {
					require.NoError(t, d.enter(background, crash))
					require.NoError(t, d.enter(background, func() { runtime.Blocking(crash) }))
					require.NoError(t, d.enter(background, ran.fn(i)))
				}
				time.Sleep(time.Second)
				assert.Equal(t, upTo(5), ran.all())
				assert.EqualValues(t, 10, d.rt.Stats().Failed)
				assertOneWorker(t, d.rt)
			})
		})
	}
}

// assertOneWorker requires a bubble.
func assertOneWorker(t *testing.T, rt *runtime.Runtime) {
	t.Helper()
	hold := occupy(t, rt, 1)
	next := submit(t, rt, succeed)
	time.Sleep(time.Second)
	assert.Equal(t, task.Pending, next.Outcome(), "the runtime has gained a worker")
	hold.open()
	assert.NoError(t, errOf(next))
}

func TestCrashInACallbackLosesNeitherWorkerNorTask(t *testing.T) {
	type setup struct {
		runtime.Config
		retry task.Retry
		fn    func(context.Context) error
	}
	observer := func(kind task.EventKind) func(*setup, func()) {
		return func(s *setup, crash func()) {
			s.Observer = func(e task.Event) {
				if e.Kind == kind && e.Name == "victim" {
					crash()
				}
			}
		}
	}
	for callback, install := range map[string]func(*setup, func()){
		"Config.OnPanic": func(s *setup, crash func()) {
			s.OnPanic, s.fn = func(*task.PanicError) { crash() }, func(context.Context) error { explode(); return nil }
		},
		"Retry.If":                func(s *setup, crash func()) { s.retry.If = func(error) bool { crash(); return true } },
		"Retry.OnFailure":         func(s *setup, crash func()) { s.retry.OnFailure = func(error) { crash() } },
		"Config.Observer Started": observer(task.Started),
		"Config.Observer Retried": observer(task.Retried),
		"Config.Observer Ended":   observer(task.Ended),
	} {
		for how, crash := range crashes {
			inBubble(t, callback+"/"+how, func(t *testing.T) {
				logged := defaultLog(t)
				s := setup{runtime.Config{Workers: 1}, task.Retry{Attempts: 2}, failBoom}
				install(&s, crash)
				rt := newRuntime(t, s.Config)
				rt.Pause()
				victim := submit(t, rt, s.fn, task.WithName("victim"), task.WithRetry(s.retry))
				dependent := submit(t, rt, mustNotRun(t), task.After(victim))
				rt.Resume()

				assert.ErrorIs(t, errOf(dependent), task.ErrDependency)
				assert.Equal(t, task.Failed, victim.Outcome())
				assertOneWorker(t, rt)
				if how == "panic" {
					assert.ErrorIs(t, errOf(victim), errBoom)
					assert.Contains(t, logged.String(), strings.Fields(callback)[0]+" panicked")
				}
			})
		}
	}
}

func TestObserverThatExitsDoesNotCutACancellationShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Observer: func(task.Event) { goruntime.Goexit() }})
		q := newQueue(t, rt, runtime.QueueConfig{})
		q.Pause()
		for range 5 {
			go func() { _ = q.Go(background, noop) }()
			go func() { _, _ = trySubmit(background, q, mustNotRun(t), task.WithDelay(time.Hour)) }()
		}
		synctest.Wait()
		go q.Clear()
		synctest.Wait()
		assert.EqualValues(t, 10, rt.Stats().Canceled)
	})
}

func TestErrorWhoseMethodsPanicLosesNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		broken := func(context.Context) error { time.Sleep(time.Second); return (*fs.PathError)(nil) }
		for _, opt := range []task.Option{{}, task.WithRetry(task.Retry{Attempts: 2}), task.WithTimeout(time.Millisecond)} {
			f := submit(t, rt, broken, opt)
			<-submit(t, rt, mustNotRun(t), task.After(f)).Done()

			g := rt.NewGroup(background, opt)
			g.Go(broken)
			g.Go(succeed)
			assert.True(t, g.Wait() != nil) //nolint:testifylint // Nothing may look into this error.
		}
		assertOneWorker(t, rt)
	})
}

// A callback that uses the runtime would deadlock under any lock of the runtime's.
func TestCallbacksRunUnderNoLock(t *testing.T) {
	var rt *runtime.Runtime
	var q *runtime.Queue
	var victim job
	var calls journal[string]
	reenter := func(from string) {
		calls.add(from)
		rt.Pause()
		rt.Resume()
		rt.Stats()
		victim.Done()
		assert.NoError(t, q.Go(background, noop))
		assert.NoError(t, errOf(submit(t, q, succeed, task.WithDelay(time.Microsecond))))
	}
	rt = newRuntime(t, runtime.Config{
		Workers: 1,
		OnPanic: func(*task.PanicError) { reenter("OnPanic") },
		Observer: func(e task.Event) {
			if e.Name == "victim" && e.Kind != task.Submitted {
				reenter(e.Kind.String())
			}
		},
	})
	q = newQueue(t, rt, runtime.QueueConfig{})
	rt.Pause()
	failed := false
	victim = submit(t, rt, func(context.Context) error {
		if failed {
			explode()
		}
		failed = true
		return errBoom
	}, task.WithName("victim"), task.WithRetry(task.Retry{
		Attempts:  2,
		If:        func(error) bool { reenter("If"); return true },
		OnFailure: func(error) { reenter("OnFailure") },
	}))
	rt.Resume()
	<-victim.Done()
	assert.Equal(t, []string{"started", "If", "retried", "started", "OnPanic", "OnFailure", "ended"}, calls.all())
}
