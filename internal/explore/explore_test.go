package explore

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A shared is an atomic integer, as package prim builds them.
type shared struct {
	object Object
	value  int
}

func (s *shared) load() int {
	Step("load")
	s.object.Read()
	return s.value
}

func (s *shared) store(v int) {
	Step("store")
	s.object.Write()
	s.value = v
}

func (s *shared) await(v int) {
	Block("await", func() bool { return s.value == v })
	s.object.Read()
}

func (s *shared) lock() {
	s.await(0)
	s.object.Write()
	s.value = 1
}

func lostUpdate() {
	var n shared
	increment := func() { n.store(n.load() + 1) }
	Parallel(increment, increment)
	Assert(n.value == 2, "lost update")
}

func TestFailuresAreFoundAtTheirBoundAndReplay(t *testing.T) {
	tests := []struct {
		name        string
		preemptions int
		timers      TimerMode
		want        string
		model       func()
	}{
		{"lost update", 1, Never, "lost update", lostUpdate},
		{"two preemptions", 2, Never, "saw both", func() {
			var a shared
			Parallel(
				func() { a.store(1); a.store(2); a.store(0) },
				func() { Assert(a.load() != 1 || a.load() != 0, "saw both") },
			)
		}},
		{"lock order", 1, Never, "deadlock", func() {
			var a, b shared
			both := func(first, second *shared) func() {
				return func() { first.lock(); second.lock(); second.store(0); first.store(0) }
			}
			Parallel(both(&a, &b), both(&b, &a))
		}},
		{"missed pulse", 1, Never, "livelock", func() {
			var pulse, watching shared
			Parallel(
				func() { watching.await(1); pulse.store(1); Yield(); pulse.store(0) },
				func() {
					for watching.store(1); pulse.load() == 0; {
						Yield()
						Step("dawdle")
					}
				},
			)
		}},
		{"panic", 2, Never, "panicked: torn", func() {
			var a shared
			Go(func() { a.store(1); a.store(0) })
			if a.load() == 1 {
				panic("torn")
			}
		}},
		{"choice", 0, Never, "chose 2", func() { Assert(Choose(3) != 2, "chose 2") }},
		{"early timer", 1, Anytime, "too late", func() {
			Assert(AfterFunc(func() {}).Stop(), "too late")
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			opts := Options{Preemptions: 3, Timers: tt.timers, MaxSteps: 200}
			failure := Run(opts, tt.model).Failure
			require.NotNil(t, failure)
			assert.Contains(t, failure.Message, tt.want)

			again, err := Replay(opts, failure.Schedule, tt.model)
			require.NoError(t, err)
			require.NotNil(t, again)
			assert.Contains(t, again.Message, tt.want)
			assert.Equal(t, failure.Trace, again.Trace)

			opts.Preemptions = tt.preemptions
			assert.NotNil(t, Run(opts, tt.model).Failure)
			if opts.Preemptions--; opts.Preemptions >= 0 {
				assert.Nil(t, Run(opts, tt.model).Failure)
			}
		})
	}
}

func TestEveryInterleavingIsRun(t *testing.T) {
	orders := map[string]bool{}
	result := Run(Options{Preemptions: 9}, func() {
		var log shared
		order := ""
		thread := func(name string) func() {
			return func() {
				for range 3 {
					log.store(0)
					order += name
				}
			}
		}
		Parallel(thread("a"), thread("b"), thread("c"))
		orders[order] = true
	})
	require.Nil(t, result.Failure)
	assert.Len(t, orders, 1680) // 9! / (3! 3! 3!)
	assert.Equal(t, 1680, result.Schedules)
}

// randomProgram returns a model of three threads, which adds what they saw to outcomes.
func randomProgram(seed uint64, outcomes map[string]bool) func() {
	return func() {
		rng := rand.New(rand.NewPCG(seed, 0))
		var (
			vars    [3]shared
			mutex   shared
			saw     [3][]int
			threads []func()
		)
		for id := range saw {
			program := [...]int{rng.IntN(9), rng.IntN(9), rng.IntN(9)}
			threads = append(threads, func() {
				for _, op := range program {
					switch v := &vars[op%3]; op / 3 {
					case 0:
						saw[id] = append(saw[id], v.load())
					case 1:
						v.store(10*id + len(saw[id]) + 1)
					default:
						mutex.lock()
						v.store(v.load() + 100)
						mutex.store(0)
					}
				}
			})
		}
		Parallel(threads...)
		outcomes[fmt.Sprint(saw, vars[0].value, vars[1].value, vars[2].value)] = true
	}
}

func TestSkippingEquivalentSchedulesLosesNoOutcome(t *testing.T) {
	var reducedRuns, fullRuns int
	for seed := range uint64(40) {
		bound := int(seed % 4)
		reduced, full := map[string]bool{}, map[string]bool{}
		reducedRuns += Run(Options{Preemptions: bound}, randomProgram(seed, reduced)).Schedules
		fullRuns += Run(Options{Preemptions: bound, unreduced: true}, randomProgram(seed, full)).Schedules
		require.Equal(t, full, reduced, "seed %d", seed)
	}
	assert.Less(t, reducedRuns, fullRuns)
}

func TestSpinnersDoNotStarveTheThreadTheyWaitFor(t *testing.T) {
	result := Run(Options{Preemptions: 2, MaxSteps: 200}, func() {
		var flag, noise shared
		spin := func() {
			for flag.load() == 0 {
				noise.store(1)
				Yield()
			}
		}
		Parallel(spin, spin, func() { noise.store(0); flag.store(1) })
	})
	assert.Nil(t, result.Failure)
}

func TestGoexitEndsOnlyItsThread(t *testing.T) {
	finished := 0
	result := Run(Options{Preemptions: 2}, func() {
		var a shared
		Parallel(
			func() { defer a.store(1); a.load(); runtime.Goexit() },
			func() { a.load(); a.await(1) },
		)
		finished++
	})
	assert.Nil(t, result.Failure)
	assert.Greater(t, result.Schedules, 1)
	assert.Equal(t, result.Schedules, finished)
}

func TestTimerModes(t *testing.T) {
	waitsForTimer := func() {
		var rang shared
		timer := AfterFunc(func() { rang.store(1) })
		Assert(timer.Reset(), "fired early")
		rang.await(1)
		Assert(!timer.Stop(), "stopped after it fired")
	}
	assert.Contains(t, Run(Options{Preemptions: 2}, waitsForTimer).Failure.Message, "deadlock")
	assert.Nil(t, Run(Options{Preemptions: 2, Timers: WhenIdle}, waitsForTimer).Failure)
	assert.Contains(t, Run(Options{Preemptions: 2, Timers: Anytime}, waitsForTimer).Failure.Message, "fired early")

	assert.Nil(t, Run(Options{Preemptions: 2, Timers: Anytime}, func() {
		fired := false
		stopped := AfterFunc(func() { fired = true }).Stop()
		Quiesce()
		Assert(fired != stopped, "fired %t, stopped %t", fired, stopped)
	}).Failure)
}

func TestQuiesceWaitsForAllOthersAndCoastStopsBranching(t *testing.T) {
	result := Run(Options{Preemptions: 2}, func() {
		var a shared
		Go(func() { a.store(1); a.store(2); a.await(3) })
		Quiesce()
		Assert(a.value == 2, "woke at %d", a.value)
		Coast()
		a.store(3)
		lostUpdate()
	})
	assert.Equal(t, Result{Schedules: 1}, result)
}

func TestSetUpIsNotExploredButWhatFollowsIs(t *testing.T) {
	assert.Equal(t, Result{Schedules: 1}, Run(Options{Preemptions: 2}, func() { SetUp(lostUpdate) }))
	assert.NotNil(t, Run(Options{Preemptions: 2}, func() { SetUp(lostUpdate); lostUpdate() }).Failure)
}

func TestNondeterminismIsReported(t *testing.T) {
	runs := 0
	result := Run(Options{Preemptions: 2}, func() {
		runs++
		Observe(uint64(runs))
		lostUpdate()
	})
	require.NotNil(t, result.Failure)
	assert.Contains(t, result.Failure.Message, "not deterministic")
}

func TestBadSchedulesAreRefused(t *testing.T) {
	for _, schedule := range []string{"", "1", "x", "1x-1", "300x1", "0x1,", "0x999999999"} {
		_, err := Replay(Options{}, schedule, lostUpdate)
		assert.ErrorContains(t, err, "explore: ", schedule)
	}
	failure, err := Replay(Options{}, "9x1", lostUpdate)
	require.NoError(t, err)
	assert.Contains(t, failure.Message, "does not fit")
}

// A recorder is a test that keeps its failure.
type recorder struct {
	*testing.T
	failure string
}

func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func TestCheckPrintsAScheduleThatItReplays(t *testing.T) {
	found := &recorder{T: t}
	Check(found, Options{Preemptions: 1}, lostUpdate)
	assert.Contains(t, found.failure, "explore_test.go:")
	_, command, ok := strings.Cut(found.failure, ScheduleEnv+"=")
	require.True(t, ok)

	t.Setenv(ScheduleEnv, strings.Fields(command)[0])
	replayed := &recorder{T: t}
	Check(replayed, Options{}, lostUpdate) // a search with no preemptions would pass
	assert.Equal(t, found.failure, replayed.failure)
}

func TestTheEnvironmentOverridesTheBound(t *testing.T) {
	t.Setenv(PreemptionsEnv, "1")
	found := &recorder{T: t}
	Check(found, Options{Preemptions: 0}, lostUpdate)
	assert.Contains(t, found.failure, "lost update")
}
