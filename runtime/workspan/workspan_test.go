package workspan_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	goruntime "runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
	"github.com/pilfer/pilfer/runtime/workspan"
)

const ms = time.Millisecond

// exactly measures fn by a clock that moves only while it sleeps, so that the
// machine's load cannot change a figure.
func exactly(t *testing.T, workers int, fn func(*runtime.Worker)) (r workspan.Report) {
	synctest.Test(t, func(*testing.T) { r = workspan.Measure(workers, fn) })
	var sum time.Duration
	for _, s := range r.Sites {
		sum += s.Time
	}
	assert.Equal(t, r.Span, sum, "the sites add up to the span")
	return r
}

func takes(d time.Duration) func(*runtime.Worker) { return func(*runtime.Worker) { time.Sleep(d) } }

// tree takes a millisecond at each node of a binary tree.
func tree(w *runtime.Worker, depth int) (nodes int) {
	if time.Sleep(ms); depth == 1 {
		return 1
	}
	a, b := runtime.Split(w, tree, depth-1, depth-1)
	return 1 + a + b
}

func node(name string, d time.Duration, err error, after ...string) graph.Node {
	return graph.Node{Name: name, After: after, Run: func(*runtime.Worker) error { time.Sleep(d); return err }}
}

func runGraph(w *runtime.Worker, mode graph.Mode, nodes ...graph.Node) {
	g, err := graph.New("test", nodes...)
	if err != nil {
		panic(err)
	}
	_, _ = g.Run(w, mode)
}

type shape struct {
	name       string
	work, span time.Duration
	fn         func(*runtime.Worker)
}

func checkShapes(t *testing.T, workers int, shapes []shape) {
	for _, c := range shapes {
		t.Run(c.name, func(t *testing.T) {
			r := exactly(t, workers, c.fn)
			assert.Equal(t, c.work, r.Work, "work")
			assert.Equal(t, c.span, r.Span, "span")
		})
	}
}

func TestWorkAndSpanOfForksScopesAndGraphs(t *testing.T) {
	failure := errors.New("failure")
	checkShapes(t, 8, []shape{
		{"nothing", 0, 0, func(*runtime.Worker) {}},
		{"serial", 5 * ms, 5 * ms, takes(5 * ms)},
		{"tree", 255 * ms, 8 * ms, func(w *runtime.Worker) { tree(w, 8) }},
		{"forks in a row", 11 * ms, 8 * ms, func(w *runtime.Worker) {
			runtime.JoinVoid(w, takes(3*ms), takes(ms))
			time.Sleep(ms)
			runtime.JoinVoid(w, takes(2*ms), takes(4*ms))
		}},
		{"a failure skips the second half", ms, ms, func(w *runtime.Worker) {
			_ = runtime.JoinErr(w,
				func(*runtime.Worker) error { time.Sleep(ms); return failure },
				func(*runtime.Worker) error { time.Sleep(ms); return nil })
		}},
		{"a library's Do", 14 * ms, 6 * ms, func(*runtime.Worker) {
			runtime.Do(func(w *runtime.Worker) { tree(w, 3) })
			_ = runtime.DoContext(context.Background(), func(w *runtime.Worker) error { tree(w, 3); return nil })
		}},
		{"a wait", 4 * ms, 3 * ms, func(w *runtime.Worker) {
			runtime.JoinVoid(w, takes(ms), func(*runtime.Worker) { runtime.Blocking(func() { time.Sleep(3 * ms) }) })
		}},
		{"children start where they are spawned", 24 * ms, 9 * ms, func(w *runtime.Worker) {
			runtime.WithScope(w, func(s *runtime.Scope) {
				for range 4 {
					time.Sleep(ms)
					s.Spawn(w, takes(5*ms))
				}
			})
		}},
		{"a child outlives the half that spawned it", 10 * ms, 6 * ms, func(w *runtime.Worker) {
			runtime.WithScope(w, func(s *runtime.Scope) {
				runtime.JoinVoid(w, takes(ms), func(w *runtime.Worker) { time.Sleep(ms); s.Spawn(w, takes(5*ms)) })
				time.Sleep(3 * ms)
			})
		}},
		{"more children than may wait", 3000 * ms, ms, func(w *runtime.Worker) {
			runtime.WithScope(w, func(s *runtime.Scope) {
				for range 3000 {
					s.Spawn(w, takes(ms))
				}
			})
		}},
		{"a spawn under the child's lock", ms, ms, func(w *runtime.Worker) {
			var mu sync.Mutex
			runtime.WithScope(w, func(s *runtime.Scope) {
				mu.Lock()
				defer mu.Unlock()
				s.Spawn(w, func(*runtime.Worker) { mu.Lock(); defer mu.Unlock(); time.Sleep(ms) })
			})
		}},
		{"a graph that no forks could express", 12 * ms, 6 * ms, func(w *runtime.Worker) {
			runGraph(w, graph.StopAtFirstError,
				node("c", ms, nil, "a", "b"), node("d", 5*ms, nil, "b"), node("a", 5*ms, nil), node("b", ms, nil))
		}},
		{"a graph that keeps going", 3 * ms, 2 * ms, func(w *runtime.Worker) {
			runGraph(w, graph.KeepGoing, node("a", ms, failure), node("b", 9*ms, nil, "a"), node("c", 2*ms, nil))
		}},
		{"a graph that stops", ms, ms, func(w *runtime.Worker) {
			runGraph(w, graph.StopAtFirstError, node("a", ms, failure), node("c", 2*ms, nil))
		}},
	})
}

// nextLine returns the number of the line after its call.
func nextLine() int {
	_, _, line, _ := goruntime.Caller(1)
	return line + 1
}

func describe(r workspan.Report) (sites []string) {
	for _, s := range r.Sites {
		sites = append(sites, fmt.Sprintf("%v %s %s:%d", s.Time, s.What, path.Base(s.File), s.Line))
	}
	return sites
}

func TestSitesNameTheLinesOfTheSpan(t *testing.T) {
	var join, scope, child int
	r := exactly(t, 8, func(w *runtime.Worker) {
		time.Sleep(40 * ms)
		join = nextLine()
		runtime.JoinVoid(w, takes(ms), takes(30*ms))
		scope = nextLine()
		runtime.WithScope(w, func(s *runtime.Scope) {
			child = nextLine()
			s.Spawn(w, func(*runtime.Worker) { time.Sleep(20 * ms) })
		})
		time.Sleep(10 * ms)
	})
	assert.Equal(t, []string{
		fmt.Sprint("40ms before runtime.JoinVoid workspan_test.go:", join),
		fmt.Sprint("30ms in the second half of runtime.JoinVoid workspan_test.go:", join),
		fmt.Sprint("20ms in a spawned child workspan_test.go:", child),
		fmt.Sprint("10ms after runtime.WithScope workspan_test.go:", scope),
	}, describe(r))
	assert.Equal(t, "workspan_test.TestSitesNameTheLinesOfTheSpan.func1", r.Sites[0].Function)
}

func TestSitesNameTheNodesOfAGraph(t *testing.T) {
	r := exactly(t, 8, func(w *runtime.Worker) {
		runGraph(w, graph.KeepGoing, node("a\n", 3*ms, nil), node("b", ms, nil), node("c", 2*ms, nil, "a\n", "b"))
	})
	require.Len(t, r.Sites, 2)
	assert.Equal(t, `in node "a\n"`, r.Sites[0].What)
	assert.Equal(t, `in node "c"`, r.Sites[1].What)
}

func TestShortPartsAddUpAtTheirSite(t *testing.T) {
	var line int
	r := exactly(t, 8, func(w *runtime.Worker) {
		for range 1000 {
			line = nextLine()
			runtime.JoinVoid(w, takes(time.Microsecond), takes(0))
		}
	})
	assert.Equal(t, []string{fmt.Sprint("1ms in the first half of runtime.JoinVoid workspan_test.go:", line)}, describe(r))
	assert.Contains(t, r.String(), "These are rough")
}

func TestReportPrintsATable(t *testing.T) {
	r := workspan.Report{Work: 1234567 * time.Microsecond, Span: 100 * ms, Workers: 24, Parts: 9, Sites: []workspan.Site{
		{Time: 80 * ms, What: "before parallel.For", Function: "main.load", File: "/src/main.go", Line: 12},
		{Time: 19500 * time.Microsecond, What: "in parallel.Sort", Function: "main.rank", File: "/src/rank.go", Line: 7},
		{Time: 500 * time.Microsecond, What: "after parallel.Sort", Function: "main.rank", File: "/src/rank.go", Line: 7},
	}}
	assert.Equal(t, `work 1.23s, span 100ms, parallelism 12

workers   2        4        8        16      24
speed-up  1.9-2.0  3.2-4.0  5.1-8.0  7.2-12  8.4-12

span    share  where                line
80ms    80%    before parallel.For  main.go:12, in main.load
19.5ms  20%    in parallel.Sort     rank.go:7, in main.rank`, r.String())
	assert.Equal(t, "work 0s, span 0s, parallelism 1.0\n\nworkers   2\nspeed-up  1.0", workspan.Report{}.String())
}

func TestLeastSpeedupIsAmdahlsLaw(t *testing.T) {
	least, most := workspan.Report{Work: 100 * ms, Span: 10 * ms}.Speedup(9)
	assert.InDelta(t, 100.0/(10+90/9), least, 1e-9)
	assert.InDelta(t, 9, most, 1e-9)
}

func TestMeasureRefusesBadArguments(t *testing.T) {
	assert.PanicsWithError(t, "workspan: Measure: 0 workers is less than 1", func() { workspan.Measure(0, takes(0)) })
	assert.PanicsWithError(t, runtime.ErrNilFunc.Error(), func() { workspan.Measure(1, nil) })
}

// meet returns only if its halves run at the same time.
func meet(w *runtime.Worker) {
	c := make(chan struct{})
	runtime.JoinVoid(w, func(*runtime.Worker) { <-c }, func(*runtime.Worker) { close(c) })
}

func TestAPanicEndsTheMeasurement(t *testing.T) {
	assert.PanicsWithValue(t, "boom", func() {
		workspan.Measure(4, func(w *runtime.Worker) { runtime.JoinVoid(w, takes(0), func(*runtime.Worker) { panic("boom") }) })
	})
	runtime.Do(meet)
}

func TestOtherGoroutinesAreNotMeasured(t *testing.T) {
	r := workspan.Measure(4, func(*runtime.Worker) {
		var wg sync.WaitGroup
		wg.Go(func() { runtime.Do(meet) })
		wg.Wait()
	})
	assert.Equal(t, 1, r.Parts)
}

func TestMeasureInATaskThatHasForksOnOffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, err := runtime.New(runtime.Config{Workers: 1})
		require.NoError(t, err)
		defer rt.Close()
		var beneath func(w *runtime.Worker, forks int)
		beneath = func(w *runtime.Worker, forks int) {
			if forks > 0 {
				runtime.JoinVoid(w, func(w *runtime.Worker) { beneath(w, forks-1) }, takes(0))
				return
			}
			r := workspan.Measure(8, func(w *runtime.Worker) { tree(w, 5) })
			assert.Equal(t, [2]time.Duration{31 * ms, 5 * ms}, [2]time.Duration{r.Work, r.Span})
		}
		require.NoError(t, rt.Run(t.Context(), func(w *runtime.Worker) error { beneath(w, 20); return nil }))
	})
}

func fib(w *runtime.Worker, n int) int {
	if n < 2 {
		return n
	}
	a, b := runtime.Split(w, fib, n-1, n-2)
	return a + b
}

func TestForksOfNanosecondsAreAllSeen(t *testing.T) {
	var got int
	r := workspan.Measure(64, func(w *runtime.Worker) { got = fib(w, 20) })
	assert.Equal(t, 6765, got)
	assert.Equal(t, 3*10945+1, r.Parts)
	assert.LessOrEqual(t, r.Span, r.Work)
}
