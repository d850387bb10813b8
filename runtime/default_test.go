package runtime_test

import (
	"context"
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pilfer/pilfer/runtime"
)

func TestNobodyOwnsTheDefaultRuntime(t *testing.T) {
	rt := runtime.Default()
	assert.Same(t, rt, runtime.Default())
	for _, err := range []error{rt.Close(), rt.Shutdown(background), rt.Resize(1)} {
		assert.ErrorContains(t, err, "the default runtime is shared")
	}
	rt.Pause()
	assert.NoError(t, errOf(submit(t, rt, succeed)))
	assert.False(t, rt.Stats().Closing)
}

func TestDefaultRuntimeHasNoGoroutineWhileIdle(t *testing.T) {
	before := goleak.IgnoreCurrent()
	meet(t, runtime.Default(), 50)
	fjEventually(t, "its goroutines have exited", func() bool { return goleak.Find(before) == nil })
}

func TestDoUsesTheDefaultRuntimesWorkers(t *testing.T) {
	rt := runtime.Default()
	runtime.Do(func(w *runtime.Worker) {
		fjSteal(w, fjNothing, func(*runtime.Worker) { assert.GreaterOrEqual(t, rt.Stats().ActiveWorkers, 2, "a thief and the caller") })
	})
}

func TestEachBubbleHasADefaultRuntimeOfItsOwn(t *testing.T) {
	outside := runtime.Default()
	for range 3 {
		synctest.Test(t, func(t *testing.T) {
			require.NotSame(t, outside, runtime.Default())
			began := time.Now()
			sleeper := submit(t, runtime.Default(), func(context.Context) error { time.Sleep(time.Hour); return nil })
			synctest.Wait()
			goruntime.GC()
			assert.Len(t, runtime.Default().Stats().Running, 1)
			assert.NoError(t, errOf(sleeper))
			assert.Equal(t, time.Hour, time.Since(began))
		})
	}
}
