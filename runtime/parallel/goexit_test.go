package parallel_test

import (
	"context"
	goruntime "runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/task"
)

// The stream's owner finishes first, and then helps with the half that calls Goexit.
func TestStreamOutlastsACallbackWhoseHalfCallsGoexit(t *testing.T) {
	for range 30 {
		synctest.Test(t, func(t *testing.T) {
			rt, err := runtime.New(runtime.Config{Workers: 2})
			require.NoError(t, err)
			defer rt.Close()
			var running atomic.Int32
			err = rt.Run(context.Background(), func(w *runtime.Worker) error {
				parallel.ForSeq(w, slices.Values([]int{0, 1}), func(w *runtime.Worker, i int) {
					running.Add(1)
					defer running.Add(-1)
					if i == 0 {
						time.Sleep(time.Millisecond)
						return
					}
					runtime.JoinVoid(w, func(*runtime.Worker) { time.Sleep(time.Second) }, func(*runtime.Worker) { goruntime.Goexit() })
				})
				return nil
			})
			assert.ErrorIs(t, err, task.ErrGoexit)
			assert.Zero(t, running.Load())
		})
	}
}
