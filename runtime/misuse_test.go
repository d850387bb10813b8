//go:build race && !pilfer_unchecked

package runtime_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
)

// fjComplaint returns the text of fn's panic.
func fjComplaint(fn func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	fn()
	return ""
}

// fjSlip returns a function whose fork's second half uses the wrong Worker.
func fjSlip(t *testing.T, fork fjFork) func(*runtime.Worker) {
	return func(outer *runtime.Worker) {
		complaint := fjComplaint(func() { fork(outer, fjNothing, func(*runtime.Worker) { fjSomeForks(outer) }) })
		assert.Contains(t, complaint, "not the outer w")
		assert.Equal(t, 55, fjFib(outer, 10), "the Worker is still good for its own call")
	}
}

func TestRaceBuildCatchesAHalfThatUsesItsTasksWorker(t *testing.T) {
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		fjRun(t, newRuntime(t, runtime.Config{Workers: 1}), fjSlip(t, fork))
		fjRun(t, newRuntime(t, runtime.Config{Workers: 2}), fjSlip(t, fork.stolen))
	})
}

func TestRaceBuildCatchesAHalfThatUsesItsParentsWorker(t *testing.T) {
	inHalf := func(t *testing.T, workers int, fork fjFork) {
		fjRun(t, newRuntime(t, runtime.Config{Workers: workers}), func(w *runtime.Worker) {
			runtime.JoinVoid(w, fjNothing, fjSlip(t, fork))
		})
	}
	fjEachFork(t, func(t *testing.T, fork fjFork) { inHalf(t, 1, fork) })
	// A child that is stolen while its scope's body runs is left to the detector itself.
	for _, fork := range []fjFork{fjSplit, fjJoin, fjJoinErr, runtime.JoinVoid} {
		inHalf(t, 2, fork.stolen)
	}
}

func TestRaceBuildChecksEveryUseOfAWorker(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	for name, use := range map[string]func(*runtime.Worker){
		"Split":      func(w *runtime.Worker) { fjSplit(w, fjNothing, fjNothing) },
		"Join":       func(w *runtime.Worker) { fjJoin(w, fjNothing, fjNothing) },
		"JoinVoid":   func(w *runtime.Worker) { runtime.JoinVoid(w, fjNothing, fjNothing) },
		"JoinErr":    func(w *runtime.Worker) { fjJoinErr(w, fjNothing, fjNothing) },
		"WithScope":  func(w *runtime.Worker) { fjScope(w, fjNothing, fjNothing) },
		"Context":    func(w *runtime.Worker) { w.Context() },
		"Hungry":     func(w *runtime.Worker) { w.Hungry() },
		"Checkpoint": (*runtime.Worker).Checkpoint,
		"Borrow":     func(w *runtime.Worker) { runtime.Borrow[int](w) },
		"Return":     func(w *runtime.Worker) { runtime.Return(w, new(int)) },
	} {
		t.Run(name, func(t *testing.T) {
			var ofTask, ofHalf, ofDo *runtime.Worker
			fjRun(t, rt, func(w *runtime.Worker) {
				ofTask = w
				var other sync.WaitGroup
				other.Go(func() { assert.Contains(t, fjComplaint(func() { use(w) }), "on another goroutine") })
				other.Wait()

				runtime.JoinVoid(w, fjNothing, func(w *runtime.Worker) { ofHalf = w })
				assert.Contains(t, fjComplaint(func() { use(ofHalf) }), "had returned")
			})
			runtime.Do(func(w *runtime.Worker) { ofDo = w })
			assert.Contains(t, fjComplaint(func() { use(ofTask) }), "had returned")
			assert.Contains(t, fjComplaint(func() { use(ofDo) }), "had returned")
		})
	}
}

func TestRaceBuildAllowsTheOuterWorkerOnItsOwnGoroutine(t *testing.T) {
	fjEachHost(t, func(t *testing.T, host fjHost) {
		host(func(w *runtime.Worker) {
			runtime.JoinVoid(w, func(*runtime.Worker) { assert.Equal(t, 55, fjFib(w, 10)) }, fjNothing)
			runtime.Blocking(func() { assert.NoError(t, w.Context().Err()) })
		})
	})
}
