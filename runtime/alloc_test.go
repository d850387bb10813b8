package runtime_test

import (
	"os/exec"
	"regexp"
	goruntime "runtime"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
)

func TestForkAllocatesOnlyTheClosureThatItOffers(t *testing.T) {
	const n, forks = 10, 88 // fib(n) makes fib(n+1)-1 forks
	noError := func(*runtime.Worker) error { return nil }
	rt := newRuntime(t, runtime.Config{Workers: 1})
	for name, tc := range map[string]struct {
		run  func(*runtime.Worker)
		want float64
	}{
		"Split":                     {func(w *runtime.Worker) { fjFib(w, n) }, 0},
		"Join":                      {func(w *runtime.Worker) { fjJoinFib(w, n) }, forks},
		"JoinVoid without closures": {func(w *runtime.Worker) { runtime.JoinVoid(w, fjNothing, fjNothing) }, 0},
		"JoinErr without closures":  {func(w *runtime.Worker) { _ = runtime.JoinErr(w, noError, noError) }, 0},
		"Borrow":                    {func(w *runtime.Worker) { runtime.Return(w, runtime.Borrow[[64]int](w)) }, 0},
		"Checkpoint":                {(*runtime.Worker).Checkpoint, 0},
	} {
		fjRun(t, rt, func(w *runtime.Worker) {
			assert.Equal(t, tc.want, testing.AllocsPerRun(200, func() { tc.run(w) }), name)
		})
	}
}

func TestSpawnAllocatesNothingButItsScope(t *testing.T) {
	fjRun(t, newRuntime(t, runtime.Config{Workers: 1}), func(w *runtime.Worker) {
		assert.LessOrEqual(t, testing.AllocsPerRun(100, func() {
			runtime.WithScope(w, func(s *runtime.Scope) {
				for range 10 {
					s.Spawn(w, fjNothing)
				}
			})
		}), 1.0)
	})
}

func TestStolenSplitAllocatesNothing(t *testing.T) {
	var arrived atomic.Int64
	meet := func(_ *runtime.Worker, target int64) bool {
		for arrived.Add(1); arrived.Load() < target; {
			goruntime.Gosched()
		}
		return true
	}
	fjRun(t, newRuntime(t, runtime.Config{Workers: 2}), func(w *runtime.Worker) {
		assert.Zero(t, testing.AllocsPerRun(200, func() {
			target := arrived.Load() + 2
			runtime.Split(w, meet, target, target)
		}))
	})
}

func TestSplitInPlaceCallsNothingButItsHalves(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	// On 32-bit targets a 64-bit load is itself a call.
	build := exec.Command("go", "build", "-gcflags=-S", "./testdata/inline")
	build.Env = append(build.Environ(), "GOARCH=amd64", "GOFLAGS=")
	assembly, err := build.CombinedOutput()
	require.NoError(t, err, "%s", assembly)

	for function, allowed := range map[string]string{
		`runtime\.Split\[go\.shape\.int,go\.shape\.int\]`: `splitOffered`,
		`inline\.Hungry`: `^$`,
	} {
		body := regexp.MustCompile(function + ` STEXT.*(\n\t.*)+`).Find(assembly)
		require.NotEmpty(t, body, function)
		for _, call := range regexp.MustCompile(`CALL\t(.+)\(SB\)`).FindAllSubmatch(body, -1) {
			assert.Regexp(t, allowed+`|^runtime\.morestack`, string(call[1]), function)
		}
	}
}

// An fjParcel is large enough to be allocated by itself.
type fjParcel [64]byte

// fjAssertCollected checks that nothing keeps the parcels alive.
func fjAssertCollected(t *testing.T, parcels ...weak.Pointer[fjParcel]) {
	t.Helper()
	fjEventually(t, "the parcels are collected", func() bool {
		goruntime.GC()
		for _, p := range parcels {
			if p.Value() != nil {
				return false
			}
		}
		return true
	})
}

func TestEndedForkKeepsNoClosureAlive(t *testing.T) {
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		for _, tc := range []struct {
			name    string
			workers int
			fork    fjFork
		}{
			{"taken back", 1, fork},
			{"stolen", 2, fork.stolen},
			{"skipped by a panic", 1, func(w *runtime.Worker, _, b func(*runtime.Worker)) {
				assert.Panics(t, func() { fork(w, fjOrigin("boom"), b) })
			}},
		} {
			t.Run(tc.name, func(t *testing.T) {
				fjRun(t, newRuntime(t, runtime.Config{Workers: tc.workers}), func(w *runtime.Worker) {
					parcel := new(fjParcel)
					watched := weak.Make(parcel)
					tc.fork(w, fjNothing, func(*runtime.Worker) { parcel[0]++ })
					fjAssertCollected(t, watched) // while the task, and so its worker, is still busy
				})
			})
		}
	})
}

func TestEndedForkKeepsNoResultAlive(t *testing.T) {
	fjRun(t, newRuntime(t, runtime.Config{Workers: 2}), func(w *runtime.Worker) {
		started := make(chan struct{})
		a, b := runtime.Join(w,
			func(*runtime.Worker) *fjParcel { <-started; return new(fjParcel) },
			func(*runtime.Worker) *fjParcel { close(started); return new(fjParcel) })
		fjAssertCollected(t, weak.Make(a), weak.Make(b))
	})
}

func TestLongScopeLetsGoOfFinishedChildren(t *testing.T) {
	fjRun(t, newRuntime(t, runtime.Config{Workers: 2}), func(w *runtime.Worker) {
		runtime.WithScope(w, func(s *runtime.Scope) {
			var parcels []weak.Pointer[fjParcel]
			ran := make(chan byte)
			for range 3000 {
				parcel := new(fjParcel)
				parcels = append(parcels, weak.Make(parcel))
				s.Spawn(w, func(*runtime.Worker) { ran <- parcel[0] })
				<-ran
			}
			fjAssertCollected(t, parcels[:1000]...)
		})
	})
}

func TestSleepingWorkerKeepsNoResultAlive(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	f, err := runtime.Compute(t.Context(), rt, func(w *runtime.Worker) (*fjParcel, error) {
		fjSteal(w, fjSomeForks, fjSomeForks)
		return new(fjParcel), nil
	})
	require.NoError(t, err)
	parcel, err := f.Wait(t.Context())
	require.NoError(t, err)
	fjAssertCollected(t, weak.Make(parcel))
}
