package parallel_test

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/task"
)

// An overlap keeps the most calls that were ever under way at once.
type overlap struct {
	mu        sync.Mutex
	now, most int
}

func (o *overlap) add(delta int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now += delta
	o.most = max(o.most, o.now)
}

// nap is a call that waits for d, and says so.
func (o *overlap) nap(d time.Duration) {
	o.add(1)
	defer o.add(-1)
	runtime.Blocking(func() { time.Sleep(d) })
}

func discard(*runtime.Worker, int) error { return nil }

// paced yields 0 to n-1, with a pause before each.
func paced(n int, pause time.Duration) func(func(int) bool) {
	return func(yield func(int) bool) {
		for i := range n {
			if time.Sleep(pause); !yield(i) {
				return
			}
		}
	}
}

// streams call visit for n items, which arrive a pause apart.
var streams = map[string]func(w *runtime.Worker, n int, pause time.Duration, visit func(*runtime.Worker)) error{
	"ForSeq": func(w *runtime.Worker, n int, pause time.Duration, visit func(*runtime.Worker)) error {
		parallel.ForSeq(w, paced(n, pause), func(w *runtime.Worker, _ int) { visit(w) })
		return nil
	},
	"Pipeline": func(w *runtime.Worker, n int, pause time.Duration, visit func(*runtime.Worker)) error {
		return parallel.Pipeline(w, paced(n, pause), n, func(w *runtime.Worker, i int) (int, error) { visit(w); return i, nil }, discard)
	},
	"Stage": func(w *runtime.Worker, n int, pause time.Duration, visit func(*runtime.Worker)) error {
		s, err := parallel.NewStage(w.Context(), n, func(w *runtime.Worker, i int) (int, error) { visit(w); return i, nil }, discard)
		for i := 0; i < n && err == nil; i++ {
			runtime.Blocking(func() { time.Sleep(pause) })
			err = s.Push(i)
		}
		return errors.Join(err, s.Close())
	},
}

// hosts run fn in each of the places where a Worker comes from.
var hosts = map[string]func(t *testing.T, fn func(*runtime.Worker)){
	"Do":     func(_ *testing.T, fn func(*runtime.Worker)) { runtime.Do(fn) },
	"a task": func(t *testing.T, fn func(*runtime.Worker)) { newPool(t, 2).do(t, fn) },
}

// underLimit runs fn on a fake clock, and returns the time that it took.
func underLimit(t *testing.T, host string, limit int, fn func(*runtime.Worker)) (took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		hosts[host](t, func(w *runtime.Worker) { runtime.WithLimit(w, limit, fn) })
		took = time.Since(began)
	})
	return took
}

func TestStreamsFillALimitAndNeverPassIt(t *testing.T) {
	for name, stream := range streams {
		for host := range hosts {
			for _, limit := range []int{1, 2, 16} {
				for _, pause := range []time.Duration{0, time.Millisecond} {
					var bodies overlap
					took := underLimit(t, host, limit, func(w *runtime.Worker) {
						assert.NoError(t, stream(w, 5*limit, pause, func(*runtime.Worker) { bodies.nap(time.Minute) }))
					})
					what := fmt.Sprint(name, " in ", host, ", limit ", limit, ", pause ", pause)
					assert.Equal(t, limit, bodies.most, what)
					assert.Less(t, took, 6*time.Minute, what)
				}
			}
		}
	}
}

func TestLoopsInAStreamShareItsLimit(t *testing.T) {
	for name, stream := range streams {
		var bodies overlap
		underLimit(t, "a task", 4, func(w *runtime.Worker) {
			assert.NoError(t, stream(w, 6, time.Millisecond, func(w *runtime.Worker) {
				parallel.For(w, 6, func(*runtime.Worker, int) { bodies.nap(time.Minute) })
			}))
		})
		assert.Equal(t, 4, bodies.most, name)
	}
}

// layers returns a graph in which single nodes alternate with layers of the given width.
func layers(t *testing.T, count, width int, run func(i int)) *graph.Graph {
	g, err := graph.NewIndexed("layers", count*(width+1), func(deps []int, i int) []int {
		if at := i % (width + 1); at > 0 {
			return append(deps, i-at)
		}
		for d := max(i-width, 0); d < i; d++ {
			deps = append(deps, d)
		}
		return deps
	}, func(_ *runtime.Worker, i int) error { run(i); return nil })
	require.NoError(t, err)
	return g
}

// Between two layers all workers but one run dry, and must come back.
func TestGraphFillsALimitAgainAndAgain(t *testing.T) {
	const count = 100
	for host := range hosts {
		for _, limit := range []int{1, 2, 16} {
			for _, stolen := range []bool{false, true} {
				var nodes overlap
				g := layers(t, count, limit, func(i int) { nodes.nap(time.Minute + time.Duration(i%7)) })
				run := func(w *runtime.Worker) {
					_, err := g.Run(w, graph.StopAtFirstError)
					assert.NoError(t, err)
				}
				took := underLimit(t, host, limit, func(w *runtime.Worker) {
					if stolen { // The caller then keeps its place as a joiner.
						runtime.JoinVoid(w, func(*runtime.Worker) { time.Sleep(time.Second) }, run)
					} else {
						run(w)
					}
				})
				what := fmt.Sprint(host, ", limit ", limit, ", stolen ", stolen)
				assert.Equal(t, limit, nodes.most, what)
				assert.Less(t, took, (2*count+1)*time.Minute, what)
			}
		}
	}
}

func TestStageKeepsToItsTasksWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bodies overlap
		newPool(t, 1).do(t, func(w *runtime.Worker) {
			assert.NoError(t, streams["Stage"](w, 40, 0, func(*runtime.Worker) {
				bodies.add(1)
				time.Sleep(time.Millisecond)
				bodies.add(-1)
			}))
		})
		assert.Equal(t, 1, bodies.most)
	})
}

func TestStageWorksWhileItsTaskBlocksTheOnlyWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newPool(t, 1).do(t, func(w *runtime.Worker) {
			delivered := make(chan int)
			s := newStage(w.Context(), t, 1, identity, func(_ *runtime.Worker, i int) error { delivered <- i; return nil })
			assert.NoError(t, s.Push(7))
			assert.Equal(t, 7, <-delivered)
			assert.NoError(t, s.Close())
		})
	})
}

func TestStreamsMaySubmitDuringTheDrain(t *testing.T) {
	const n = 50
	users := map[string]func(w *runtime.Worker, submit func()) error{
		"a source": func(w *runtime.Worker, submit func()) error {
			return parallel.ForSeqErr(w, func(func(int) bool) {
				for range n {
					submit()
				}
			}, discard)
		},
	}
	for name, stream := range streams {
		users[name] = func(w *runtime.Worker, submit func()) error {
			return stream(w, n, 0, func(*runtime.Worker) { submit() })
		}
	}
	for name, use := range users {
		synctest.Test(t, func(t *testing.T) {
			var followUps atomic.Int64
			p := newPool(t, 2)
			_, err := runtime.Compute(t.Context(), p.Runtime, func(w *runtime.Worker) (int, error) {
				time.Sleep(time.Second) // until Close has begun
				assert.NoError(t, use(w, func() {
					time.Sleep(time.Millisecond)
					assert.NoError(t, p.Go(t.Context(), func() { followUps.Add(1) }), name)
				}))
				return 0, nil
			})
			require.NoError(t, errors.Join(err, p.Close()))
			assert.EqualValues(t, n, followUps.Load(), name)
		})
	}
}

// The tasks in line behind a key fill their tenant's bound, and can start only once the first has ended.
func TestSourceIsNotKeptOutByTasksThatWaitForItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, tenant, key := newPool(t, 2), task.WithTenant("a", 1), task.WithKey("k")
		nothing := func(context.Context) (int, error) { return 0, nil }
		first, err := runtime.Compute(t.Context(), p.Runtime, func(w *runtime.Worker) (_ int, err error) {
			parallel.ForSeq(w, func(func(int) bool) {
				time.Sleep(time.Hour)
				var child *task.Future[int]
				if child, err = runtime.Submit(t.Context(), p.Runtime, nothing, tenant); err == nil {
					_, err = child.Wait(t.Context())
				}
			}, func(*runtime.Worker, int) {})
			return 0, err
		}, tenant, key)
		require.NoError(t, err)

		untilFull, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
		defer cancel()
		for began := time.Now(); err == nil && time.Since(began) == 0; {
			_, err = runtime.Submit(untilFull, p.Runtime, nothing, tenant, key)
		}
		_, err = first.Wait(untilFull)
		assert.NoError(t, err)
	})
}

//go:noinline
func waitInStream(arrived *sync.WaitGroup, release <-chan struct{}) {
	runtime.Blocking(func() { arrived.Done(); <-release })
}

func TestStreamsBearTheirCallersLabels(t *testing.T) {
	for name, stream := range streams {
		var arrived, caller sync.WaitGroup
		arrived.Add(3)
		p, release := newPool(t, 2), make(chan struct{})
		caller.Go(func() {
			p.do(t, func(w *runtime.Worker) {
				pprof.Do(w.Context(), pprof.Labels("stream", name), func(context.Context) {
					assert.NoError(t, stream(w, 3, 0, func(*runtime.Worker) { waitInStream(&arrived, release) }))
				})
			})
		})
		arrived.Wait()
		var profile strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		close(release)
		caller.Wait()

		require.Contains(t, profile.String(), "waitInStream")
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, "waitInStream") {
				assert.Contains(t, stack, fmt.Sprintf(`"stream":%q`, name))
			}
		}
	}
}

func TestBusyStageDoesNotKeepAnEarlierProducersRuntimeOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []int
		p := newPool(t, 1)
		s := newStage(t.Context(), t, 4, sleeping, collect(&got))
		p.do(t, func(*runtime.Worker) { assert.NoError(t, s.Push(0)) })
		synctest.Wait()
		require.NoError(t, s.Push(999))

		began := time.Now()
		require.NoError(t, p.Close())
		assert.Equal(t, time.Second, time.Since(began), "it waits for the task's item alone")
		require.NoError(t, s.Close())
		assert.Equal(t, []int{0, 999}, got)
	})
}

func TestStageWithManyOwnersDeliversEachProducersItemsInOrder(t *testing.T) {
	const producers, each = 6, 300
	var (
		got []int
		all sync.WaitGroup
	)
	s, p := newStage(t.Context(), t, 5, identity, collect(&got)), newPool(t, 2)
	for id := range producers {
		push := func(*runtime.Worker) {
			for i := range each {
				assert.NoError(t, s.Push(id*each+i))
			}
		}
		all.Go([]func(){func() { push(nil) }, func() { runtime.Do(push) }, func() { p.do(t, push) }}[id%3])
	}
	all.Wait()
	require.NoError(t, s.Close())
	next := make([]int, producers)
	for _, item := range got {
		require.Equal(t, next[item/each], item%each)
		next[item/each]++
	}
	assert.Len(t, got, producers*each)
}

func TestStalledStagesLeaveOtherLoopsTheirWorkers(t *testing.T) {
	var stalled sync.WaitGroup
	release := make(chan struct{})
	for range 16 {
		stalled.Add(2)
		s := newStage(t.Context(), t, 2, func(*runtime.Worker, int) (int, error) { stalled.Done(); <-release; return 0, nil }, discard)
		require.NoError(t, pushAll(s, 2))
		defer func() { assert.NoError(t, s.Close()) }()
	}
	defer close(release)
	stalled.Wait()
	runtime.Do(func(w *runtime.Worker) { loops["For"](w, 2, newStraggler(2, 0).visit) })
}
