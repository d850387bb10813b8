package runtime_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pilfer/pilfer/affinity"
	"github.com/pilfer/pilfer/runtime"
)

// fjCPUsOf asks the kernel where a thread may run; 0 is the caller's. It returns
// nil for a thread that has ended.
func fjCPUsOf(thread int) (cpus []int) {
	const most = 1 << 13
	set := unix.NewCPUSet(most)
	if unix.SchedGetaffinityDynamic(thread, set) != nil {
		return nil
	}
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// fjAllowed returns the process's CPUs, and skips the test if pinning to one of
// them would not show.
func fjAllowed(t *testing.T) []int {
	cpus := fjCPUsOf(os.Getpid())
	if len(cpus) < 2 {
		t.Skip("needs two CPUs")
	}
	return cpus
}

// fjPinnedThreads counts the threads that are confined to one CPU.
func fjPinnedThreads() (n int) {
	threads, _ := filepath.Glob("/proc/self/task/*")
	for _, path := range threads {
		if thread, _ := strconv.Atoi(filepath.Base(path)); len(fjCPUsOf(thread)) == 1 {
			n++
		}
	}
	return n
}

func TestPinnedTasksAndHalvesRunOnTheListedCPU(t *testing.T) {
	allowed := fjAllowed(t)
	listed := allowed[len(allowed)-1:]
	rt := newRuntime(t, runtime.Config{Workers: 2, Pin: true, CPUs: listed})
	check := func(*runtime.Worker) {
		assert.Equal(t, listed, fjCPUsOf(0))
		assert.Equal(t, allowed, fjCPUsOf(os.Getpid()), "the process's own set")
	}

	ran := make(chan struct{})
	require.NoError(t, rt.TryGo(func() { check(nil); close(ran) }))
	<-ran
	fjRun(t, rt, func(w *runtime.Worker) {
		fjSteal(w, check, check)
		fjStart(t, rt, check)()
		check(w)
	})

	require.Error(t, fjTry(rt, func(w *runtime.Worker) { fjSteal(w, fjGoexit, fjGoexit) }))
	require.NoError(t, rt.Resize(4))
	fjRun(t, rt, func(w *runtime.Worker) { fjFork(fjSteal).tree(w, 2, check) })
	assert.Equal(t, allowed, fjCPUsOf(0), "the caller's set")
}

func TestPinnedWorkersHaveACPUEach(t *testing.T) {
	allowed := fjAllowed(t)
	rt := newRuntime(t, runtime.Config{Workers: 2, Pin: true})
	want := affinity.Spread(allowed)[:2]
	fjRun(t, rt, func(w *runtime.Worker) {
		for range 10 {
			// The joiner wakes with its thief's slot, and its thread must follow.
			var a, b []int
			fjSteal(w, func(*runtime.Worker) { a = fjCPUsOf(0) }, func(*runtime.Worker) {
				b = fjCPUsOf(0)
				fjEventually(t, "the joiner sleeps", func() bool { return rt.Stats().SuspendedWorkers == 1 })
			})
			assert.ElementsMatch(t, want, slices.Concat(a, b))
			assert.Equal(t, b, fjCPUsOf(0))
		}
	})
	workers := rt.Stats().Workers
	assert.Equal(t, want, []int{workers[0].CPU, workers[1].CPU})
}

func TestWorkersAreNotPinnedByDefault(t *testing.T) {
	allowed := fjAllowed(t)
	rt := newRuntime(t, runtime.Config{})
	fjRun(t, rt, func(*runtime.Worker) { assert.Equal(t, allowed, fjCPUsOf(0)) })
	assert.Equal(t, -1, rt.Stats().Workers[0].CPU)
}

func TestManySuspendedTasksPinABoundedNumberOfThreads(t *testing.T) {
	fjAllowed(t)
	const workers, spare, tasks = 2, 64, 500
	nonePinned := func() bool { return fjPinnedThreads() == 0 }
	fjEventually(t, "earlier tests' workers have left", nonePinned)
	rt := newRuntime(t, runtime.Config{Workers: workers, Pin: true})
	var suspended, ended sync.WaitGroup
	suspended.Add(tasks)
	ended.Add(tasks)
	release := make(chan struct{})
	for range tasks {
		require.NoError(t, rt.TryGo(func() {
			defer ended.Done()
			runtime.Blocking(func() { suspended.Done(); <-release })
		}))
	}
	suspended.Wait()
	assert.LessOrEqual(t, fjPinnedThreads(), workers+spare)
	close(release)
	ended.Wait()

	fjEventually(t, "the workers sleep", func() bool { return rt.Stats().ActiveWorkers == 0 })
	fjRun(t, rt, func(*runtime.Worker) { assert.Len(t, fjCPUsOf(0), 1, "after the peak") })
	require.NoError(t, rt.Close())
	fjEventually(t, "every thread has its CPUs back", nonePinned)
}

func TestPinnedLongJobsServeOutsideTasks(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2, Pin: true})
	defer fjOccupy(t, rt, 2, fjSomeForks)()
	for range 5 {
		fjRun(t, rt, func(*runtime.Worker) { assert.Len(t, fjCPUsOf(0), 1) })
	}
}

// Under isolcpus, too, a process starts without some CPUs that the kernel lets it ask for.
func TestPinUsesACPUSetAsideOnlyIfItIsListed(t *testing.T) {
	const variable = "PILFER_TEST_CPU_SET_ASIDE"
	if setAside, err := strconv.Atoi(os.Getenv(variable)); err == nil {
		allowed := fjCPUsOf(os.Getpid())
		var strays atomic.Int64
		fjRun(t, newRuntime(t, runtime.Config{Workers: 4, Pin: true}), func(w *runtime.Worker) {
			fjFork(fjSteal).tree(w, 2, func(*runtime.Worker) {
				if !slices.Equal(allowed, fjCPUsOf(0)) {
					strays.Add(1)
				}
			})
		})
		assert.Zero(t, strays.Load())

		fjRun(t, newRuntime(t, runtime.Config{Pin: true, CPUs: []int{setAside}}), func(*runtime.Worker) {
			assert.Equal(t, []int{setAside}, fjCPUsOf(0))
		})
		_, err := runtime.New(runtime.Config{Pin: true, CPUs: []int{setAside, 60_000}})
		assert.ErrorContains(t, err, "Config.CPUs: CPU 60000 is outside the set that the kernel permits")
		return
	}

	allowed := fjAllowed(t)
	if exec.Command(os.Args[0], "-test.list=^$").Run() != nil {
		t.Skip("the test binary runs only under an emulator")
	}
	if _, err := exec.LookPath("taskset"); err != nil {
		t.Skip(err)
	}
	child := exec.Command("taskset", "-c", strconv.Itoa(allowed[1]), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(child.Environ(), fmt.Sprint(variable, "=", allowed[0]), "GORACE=atexit_sleep_ms=0")
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "--- PASS: "+t.Name())
}

func TestWorkersLeaveAloneACPUThatIsTakenFromTheProcess(t *testing.T) {
	allowed := fjAllowed(t)
	rt := newRuntime(t, runtime.Config{Pin: true, CPUs: allowed[1:2]})
	var all, first unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(os.Getpid(), &all))
	first.Set(allowed[0])
	setEveryThread := func(set *unix.CPUSet) {
		for changed := true; changed; { // a thread may start meanwhile, with its creator's old CPUs
			changed = false
			threads, err := os.ReadDir("/proc/self/task")
			require.NoError(t, err)
			for _, thread := range threads {
				var has unix.CPUSet
				if id, _ := strconv.Atoi(thread.Name()); unix.SchedGetaffinity(id, &has) == nil && has != *set { // it may have ended
					changed = unix.SchedSetaffinity(id, set) == nil || changed
				}
			}
		}
	}
	setEveryThread(&first)
	defer setEveryThread(&all)
	fjRun(t, rt, func(*runtime.Worker) { assert.Equal(t, allowed[:1], fjCPUsOf(0)) })
	require.NoError(t, rt.Close())
}
