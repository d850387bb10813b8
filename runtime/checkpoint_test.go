package runtime_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// fjSubmit queues a task of the given priority that does nothing.
func fjSubmit(t *testing.T, to runtime.Executor, p task.Priority) *task.Future[bool] {
	f, err := runtime.Submit(t.Context(), to, func(context.Context) (bool, error) { return true, nil }, task.WithPriority(p))
	require.NoError(t, err)
	return f
}

func TestLongJobsServeOutsideTasks(t *testing.T) {
	all := []task.Priority{task.Immediate, task.High, task.Normal, task.Low}
	for policy, served := range map[runtime.Policy][]task.Priority{
		runtime.Weighted:   all,
		runtime.RoundRobin: all,
		runtime.Ageing:     all,
		runtime.Strict:     all[:3],
	} {
		for _, workers := range []int{1, 2} {
			t.Run(fmt.Sprint(policy, ", ", workers, " workers"), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: workers, Policy: policy, AgeStep: runtime.Duration(time.Millisecond)})
				named, err := rt.NewQueue(runtime.QueueConfig{Name: "named"})
				require.NoError(t, err)
				defer fjOccupy(t, rt, workers, fjSomeForks)()
				for _, p := range served {
					<-fjSubmit(t, rt, p).Done()
					<-fjSubmit(t, named, p).Done()
				}
			})
		}
	}
}

func TestStrictPolicyKeepsLowerTasksBehindALongJob(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
	var low *task.Future[bool]
	fjRun(t, rt, func(w *runtime.Worker) {
		low = fjSubmit(t, rt, task.Low)
		for start := time.Now(); time.Since(start) < 10*time.Millisecond; { // many time slices
			fjSomeForks(w)
		}
		assert.Equal(t, task.Pending, low.Outcome())
	})
	<-low.Done()
}

func TestUrgentJobDoesNotStarveLowTasks(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	assert.NoError(t, rt.Run(t.Context(), func(w *runtime.Worker) error {
		var done atomic.Bool
		forkUntilDone := func(w *runtime.Worker) {
			for !done.Load() {
				fjSomeForks(w)
			}
		}
		fjSteal(w, func(w *runtime.Worker) {
			_, err := runtime.Submit(t.Context(), rt,
				func(context.Context) (bool, error) { return done.Swap(true), nil }, task.WithPriority(task.Low))
			assert.NoError(t, err)
			forkUntilDone(w)
		}, forkUntilDone)
		return nil
	}, task.WithPriority(task.Immediate)))
}

func TestEveryKindOfForkIsACheckpoint(t *testing.T) {
	check := func(t *testing.T, step func(*runtime.Worker)) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		fjRun(t, rt, func(w *runtime.Worker) {
			var other atomic.Uint64
			assert.NoError(t, rt.TryGo(func() { other.Store(goroutine.ID()) }))
			for other.Load() == 0 {
				step(w)
			}
			assert.NotEqual(t, goroutine.ID(), other.Load(), "the task ran on the job's stack")
		})
	}
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		check(t, func(w *runtime.Worker) { fork(w, fjNothing, fjNothing) })
	})
	t.Run("Checkpoint", func(t *testing.T) { check(t, (*runtime.Worker).Checkpoint) })
}

func TestTasksAreServedWhileAWorkerTakesBackItsOwnForks(t *testing.T) {
	const leaves = 1000
	for name, job := range map[string]func(w *runtime.Worker, leaf func(*runtime.Worker)){
		"children of a scope": func(w *runtime.Worker, leaf func(*runtime.Worker)) {
			runtime.WithScope(w, func(s *runtime.Scope) {
				for range leaves {
					s.Spawn(w, leaf)
				}
			})
		},
		"second halves of a chain": func(w *runtime.Worker, leaf func(*runtime.Worker)) {
			var descend func(w *runtime.Worker, n int)
			descend = func(w *runtime.Worker, n int) {
				if n > 0 {
					runtime.JoinVoid(w, func(w *runtime.Worker) { descend(w, n-1) }, leaf)
				}
			}
			descend(w, leaves)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // where slices are counted in forks
				rt := newRuntime(t, runtime.Config{Workers: 1})
				var ran atomic.Int64
				var served atomic.Bool
				fjRun(t, rt, func(w *runtime.Worker) {
					job(w, func(*runtime.Worker) {
						switch ran.Add(1) {
						case 1:
							assert.NoError(t, rt.TryGo(func() { served.Store(true) }))
						case leaves:
							synctest.Wait() // keeps the only worker, but lets a task that has started go on
							assert.True(t, served.Load())
						}
					})
				})
			})
		})
	}
}

func TestCheckpointsKeepUpWhenForksTurnSlow(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	fjRun(t, rt, func(w *runtime.Worker) {
		for range fjScale(2_000_000, 50_000) { // tunes the stride to tens of thousands
			w.Checkpoint()
		}
		var served atomic.Bool
		assert.NoError(t, rt.TryGo(func() { served.Store(true) }))
		for steps := 0; steps < 1000 && !served.Load(); steps++ {
			time.Sleep(time.Millisecond)
			w.Checkpoint()
		}
		assert.True(t, served.Load())
	})
}

func TestLongJobsShareOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each job passes the turn to the next, so all must keep getting slices.
		const jobs, rounds = 4, 5
		rt := newRuntime(t, runtime.Config{Workers: 1})
		var turn atomic.Int64
		var all sync.WaitGroup
		for job := range int64(jobs) {
			all.Go(func() {
				fjRun(t, rt, func(w *runtime.Worker) {
					for round := range int64(rounds) {
						for !turn.CompareAndSwap(round*jobs+job, round*jobs+job+1) {
							w.Checkpoint()
						}
					}
				})
			})
		}
		all.Wait()
		assert.EqualValues(t, jobs*rounds, turn.Load())
	})
}

func TestLongJobGoesOnUnderAFloodOfTasks(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	var done atomic.Bool
	var calls atomic.Int64
	var flood func()
	flood = func() {
		if calls.Add(1); !done.Load() {
			assert.NoError(t, rt.Go(context.Background(), flood))
		}
	}
	fjRun(t, rt, func(w *runtime.Worker) {
		defer done.Store(true)
		for flood(); calls.Load() < 2; {
			fjSomeForks(w)
		}
		assert.Equal(t, 6765, fjFib(w, 20))
	})
}

func TestLongJobLetsAWaitingTaskResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // time stands still, so no grace period helps
		rt := newRuntime(t, runtime.Config{Workers: 1})
		release := make(chan struct{})
		wait := fjStart(t, rt, func(*runtime.Worker) { runtime.Blocking(func() { <-release }) })
		defer fjOccupy(t, rt, 1, fjSomeForks)()
		close(release)
		wait()
	})
}

func TestLongJobLetsASuspendedTasksHalfRun(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	defer fjOccupy(t, rt, 1, fjSomeForks)()
	fjRun(t, rt, func(w *runtime.Worker) {
		ran := make(chan struct{})
		runtime.JoinVoid(w,
			func(*runtime.Worker) { runtime.Blocking(func() { <-ran }) },
			func(*runtime.Worker) { close(ran) })
	})
}

func TestResumerPassesTheCapOnlyUntilTheNextTaskBoundary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		wake, resumed, finish := make(chan struct{}), make(chan struct{}), make(chan struct{})
		fjStart(t, rt, func(*runtime.Worker) {
			runtime.Blocking(func() { <-wake })
			close(resumed)
			<-finish
		})
		holder := fjStart(t, rt, func(*runtime.Worker) { close(wake); <-resumed })
		next := fjSubmit(t, rt, task.Normal)

		holder()
		time.Sleep(time.Hour)
		assert.Equal(t, task.Pending, next.Outcome(), "the freed slot is withheld")
		close(finish)
		<-next.Done()
	})
}
