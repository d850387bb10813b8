package runtime_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
)

func TestScopeRunsEachChildOnce(t *testing.T) {
	fjEachHost(t, func(t *testing.T, host fjHost) {
		for _, children := range []int{0, 1, 1024, 1025, 5000} {
			runs := make([]int, children)
			host(func(w *runtime.Worker) {
				runtime.WithScope(w, func(s *runtime.Scope) {
					for i := range runs {
						s.Spawn(w, func(*runtime.Worker) { runs[i]++ })
					}
				})
				assert.Equal(t, slices.Repeat([]int{1}, children), runs)
			})
		}
	})
}

func TestScopeWaitsForWhatItsDescendantsSpawn(t *testing.T) {
	const depth = 10
	for name, twice := range map[string]func(s *runtime.Scope, w *runtime.Worker, child func(*runtime.Worker)){
		"children": func(s *runtime.Scope, w *runtime.Worker, child func(*runtime.Worker)) {
			s.Spawn(w, child)
			s.Spawn(w, child)
		},
		"halves of a join": func(s *runtime.Scope, w *runtime.Worker, child func(*runtime.Worker)) {
			spawn := func(w *runtime.Worker) { s.Spawn(w, child) }
			runtime.JoinVoid(w, spawn, spawn)
		},
		"an inner scope": func(s *runtime.Scope, w *runtime.Worker, child func(*runtime.Worker)) {
			spawn := func(w *runtime.Worker) { s.Spawn(w, child) }
			fjScope(w, spawn, spawn)
		},
	} {
		t.Run(name, func(t *testing.T) {
			fjEachHost(t, func(t *testing.T, host fjHost) {
				var leaves atomic.Int64
				var grow func(s *runtime.Scope, w *runtime.Worker, n int)
				grow = func(s *runtime.Scope, w *runtime.Worker, n int) {
					if n == 0 {
						leaves.Add(1)
						return
					}
					twice(s, w, func(w *runtime.Worker) { grow(s, w, n-1) })
				}
				host(func(w *runtime.Worker) {
					runtime.WithScope(w, func(s *runtime.Scope) { grow(s, w, depth) })
					assert.EqualValues(t, 1<<depth, leaves.Load())
				})
			})
		})
	}
}

func TestScopeFollowsALongChainOfSpawns(t *testing.T) {
	links := scaled(100_000)
	fjEachHost(t, func(t *testing.T, host fjHost) {
		left := links
		host(func(w *runtime.Worker) {
			runtime.WithScope(w, func(s *runtime.Scope) {
				var link func(*runtime.Worker)
				link = func(w *runtime.Worker) {
					if left--; left > 0 {
						s.Spawn(w, link)
					}
				}
				s.Spawn(w, link)
			})
		})
		assert.Zero(t, left)
	})
}

func TestScopeHoldsBackAtMost1024Children(t *testing.T) {
	var unstarted fjPeak
	fjRun(t, newRuntime(t, runtime.Config{Workers: 1}), func(w *runtime.Worker) {
		runtime.WithScope(w, func(s *runtime.Scope) {
			for range 5000 {
				unstarted.enter()
				s.Spawn(w, func(*runtime.Worker) { unstarted.leave() })
			}
		})
	})
	now, most := unstarted.read()
	assert.Zero(t, now)
	assert.Equal(t, 1024+1, most, "those on offer, and the one being spawned")
}

func TestFinishedChildrenDoNotCountAsOnOffer(t *testing.T) {
	// A child that ran in place would wait for the body for ever.
	fjRun(t, newRuntime(t, runtime.Config{Workers: 2}), func(w *runtime.Worker) {
		runtime.WithScope(w, func(s *runtime.Scope) {
			handshake := make(chan int)
			for i := range 3000 {
				s.Spawn(w, func(*runtime.Worker) { handshake <- i })
				assert.Equal(t, i, <-handshake)
			}
		})
	})
}

func TestEarlyChildsPanicSurvivesALongScope(t *testing.T) {
	fjRun(t, newRuntime(t, runtime.Config{Workers: 2}), func(w *runtime.Worker) {
		assert.PanicsWithValue(t, "early", func() {
			runtime.WithScope(w, func(s *runtime.Scope) {
				var stolen sync.WaitGroup
				for i := range 3000 {
					stolen.Add(1)
					s.Spawn(w, func(*runtime.Worker) {
						defer stolen.Done()
						if i == 0 {
							panic("early")
						}
					})
					stolen.Wait()
				}
			})
		})
	})
}

func TestSpawnFromOutsideTheScopePanics(t *testing.T) {
	const message = "pilfer: Scope.Spawn was called from outside the scope"
	rt := newRuntime(t, runtime.Config{Workers: 2})
	spawn := func(s *runtime.Scope) func(*runtime.Worker) {
		return func(w *runtime.Worker) {
			runtime.WithScope(w, func(*runtime.Scope) {
				assert.PanicsWithValue(t, message, func() { s.Spawn(w, func(*runtime.Worker) { t.Error("it ran") }) })
			})
		}
	}
	fjRun(t, rt, func(w *runtime.Worker) {
		var kept *runtime.Scope
		runtime.WithScope(w, func(s *runtime.Scope) {
			kept = s
			fjStart(t, rt, spawn(s))() // another task
			var outside sync.WaitGroup
			outside.Go(func() { runtime.Do(spawn(s)) })
			runtime.Blocking(outside.Wait)
		})
		spawn(kept)(w) // after its end
	})
}
