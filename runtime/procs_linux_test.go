package runtime_test

import (
	goruntime "runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
)

// Go never frees a P, so the test has a process of its own.
func TestWorkersFollowGOMAXPROCSOnlyUpToTheirLimit(t *testing.T) {
	if testing.Short() || prim.Race {
		t.Skip("thousands of Ps and slots take a second, and much memory")
	}
	const limit = 4096
	fjInNewProcess(t, func(func() int) {
		debug.SetGCPercent(-1) // a collection would start a goroutine for each P, and many threads
		goruntime.GOMAXPROCS(limit + 1)

		forks := func(w *runtime.Worker) { fjSteal(w, fjNothing, fjNothing) }
		runtime.Do(forks) // before Default is called, Do has a scheduler of its own
		rt := newRuntime(t, runtime.Config{})
		fjRun(t, rt, forks)
		assert.Len(t, rt.Stats().Workers, limit)
	})
}
