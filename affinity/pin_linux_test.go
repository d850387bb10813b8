package affinity

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// pinOnMain is what Pin returned during initialization, which Go runs on the
// main thread. Afterwards that thread is free for any goroutine to land on.
var pinOnMain = func() error {
	_, err := Pin(0)
	return err
}()

func allowed(t *testing.T) []int {
	t.Helper()
	cpus, err := Allowed()
	require.NoError(t, err)
	require.NotEmpty(t, cpus)
	return cpus
}

func cpusOf(t *testing.T, thread int) []int {
	m, err := readMask(thread)
	assert.NoError(t, err)
	return m.cpus()
}

// pinned runs fn through Go, and waits for it.
func pinned(t *testing.T, cpu int, fn func(*Pinned)) {
	done := make(chan struct{})
	Go(cpu, func(p *Pinned, err error) {
		defer close(done)
		if assert.NoError(t, err) {
			fn(p)
		}
	})
	<-done
}

// locked runs fn on a thread other than the main one, and waits for it.
func locked(fn func()) {
	done := make(chan struct{})
	goLocked(func() {
		defer close(done)
		defer runtime.UnlockOSThread()
		fn()
	})
	<-done
}

func TestAllowedAgreesWithTheGoRuntime(t *testing.T) {
	cpus := allowed(t)
	assert.Len(t, cpus, runtime.NumCPU())
	assert.True(t, slices.IsSorted(cpus))
}

func TestTopologyCoversTheAllowedSet(t *testing.T) {
	if _, err := os.Stat("/sys/devices/system/cpu/cpu0/topology"); err != nil {
		t.Skip(err)
	}
	topology, err := ReadTopology()
	require.NoError(t, err)
	cpus := allowed(t)
	assert.Subset(t, slices.Concat(topology.Cores...), cpus)
	assert.Subset(t, slices.Concat(topology.Nodes...), cpus)
	assert.ElementsMatch(t, cpus, Spread(cpus))
}

func TestPinConfinesTheThreadUntilRestore(t *testing.T) {
	cpus := allowed(t)
	locked(func() {
		for _, cpu := range cpus {
			p, err := Pin(cpu)
			if !assert.NoError(t, err) {
				return
			}
			assert.Equal(t, []int{cpu}, cpusOf(t, 0))
			assert.Equal(t, cpus, allowed(t), "the process's set")

			assert.NoError(t, p.Restore())
			assert.Equal(t, cpus, cpusOf(t, 0))
			assert.NoError(t, p.Restore(), "a second call")
			assert.ErrorIs(t, p.Move(cpu), errRestored)
		}
	})
}

func TestPinRefusesTheMainThread(t *testing.T) {
	assert.ErrorIs(t, pinOnMain, ErrMainThread)
	assert.Len(t, cpusOf(t, os.Getpid()), runtime.NumCPU())
}

func TestPinsNest(t *testing.T) {
	cpus := allowed(t)
	first, last := cpus[0], cpus[len(cpus)-1]
	pinned(t, first, func(*Pinned) {
		inner, err := Pin(last)
		if assert.NoError(t, err) {
			assert.Equal(t, []int{last}, cpusOf(t, 0))
			assert.NoError(t, inner.Restore())
			assert.Equal(t, []int{first}, cpusOf(t, 0))
		}
	})
}

func TestMoveKeepsTheThread(t *testing.T) {
	cpus := allowed(t)
	pinned(t, cpus[0], func(p *Pinned) {
		thread := unix.Gettid()
		for _, cpu := range cpus {
			assert.NoError(t, p.Move(cpu))
			runtime.Gosched()
			assert.Equal(t, thread, unix.Gettid())
			assert.Equal(t, []int{cpu}, cpusOf(t, 0))
		}
		assert.NoError(t, p.Restore())
		assert.Equal(t, cpus, cpusOf(t, thread))
	})
}

func TestCPUThatIsNotPermittedChangesNothing(t *testing.T) {
	cpus := allowed(t)
	permitted, err := Permitted()
	require.NoError(t, err)
	require.Subset(t, permitted, cpus)
	pinned(t, cpus[0], func(p *Pinned) {
		for _, cpu := range []int{-1, -64, slices.Max(permitted) + 1, maxCPU, 1 << 30} {
			want := fmt.Sprintf("affinity: pin to CPU %d: no such CPU is online in the process's cpuset", cpu)
			_, err := Pin(cpu)
			assert.EqualError(t, err, want)
			assert.EqualError(t, p.Move(cpu), want)
			assert.Equal(t, cpus[:1], cpusOf(t, 0))
		}
	})
}

// twoCPUs returns two allowed CPUs, and a function that confines the process to the
// first until the test ends, as an operator would with taskset.
func twoCPUs(t *testing.T) (first, second int, confine func()) {
	cpus := allowed(t)
	if len(cpus) < 2 {
		t.Skip("needs two CPUs")
	}
	setAll := func(cpus ...int) {
		for changed := true; changed; { // a thread may start meanwhile, with its creator's old CPUs
			changed = false
			threads, err := os.ReadDir("/proc/self/task")
			assert.NoError(t, err)
			for _, thread := range threads {
				id, _ := strconv.Atoi(thread.Name())
				if m, err := readMask(id); err == nil && !slices.Equal(cpus, m.cpus()) { // it may have ended
					changed = unix.SchedSetaffinityDynamic(id, maskOf(cpus...).set) == nil || changed
				}
			}
		}
	}
	t.Cleanup(func() { setAll(cpus...) })
	return cpus[0], cpus[1], func() { setAll(cpus[0]) }
}

func TestCPUThatIsSetAsideCanBePinnedTo(t *testing.T) {
	first, aside, confine := twoCPUs(t)
	confine()
	permitted, err := Permitted()
	require.NoError(t, err)
	assert.Contains(t, permitted, aside)
	pinned(t, aside, func(p *Pinned) {
		assert.Equal(t, []int{aside}, cpusOf(t, 0))
		assert.NoError(t, p.Restore())
		assert.Equal(t, []int{first}, cpusOf(t, 0))
	})
	assert.Equal(t, []int{first}, allowed(t))
}

func TestRestoreGivesBackNoCPUThatTheProcessHasLost(t *testing.T) {
	first, second, confine := twoCPUs(t)
	pinned(t, second, func(p *Pinned) {
		thread := unix.Gettid()
		confine()
		assert.NoError(t, p.Restore())
		assert.Equal(t, []int{first}, cpusOf(t, thread))
	})
}

func TestRestoredCPUsFollowTheProcess(t *testing.T) {
	for name, c := range map[string]struct{ previous, before, after, want []int }{
		"it has gained one":            {[]int{0, 1}, []int{0, 1}, []int{0, 1, 2}, []int{0, 1, 2}},
		"an outer pin":                 {[]int{1}, []int{0, 1}, []int{1, 2}, []int{1}},
		"an outer pin, set aside":      {[]int{7}, []int{0, 1}, []int{0}, []int{7}},
		"an outer pin that is lost":    {[]int{1}, []int{0, 1}, []int{0}, []int{0}},
		"a set of its own, part taken": {[]int{1, 2}, []int{0, 1, 2}, []int{0, 1}, []int{1}},
	} {
		assert.Equal(t, c.want, restoredCPUs(c.previous, c.before, c.after), name)
	}
}

func TestOnlyThePinnedGoroutineMayUsePinned(t *testing.T) {
	cpus := allowed(t)
	pinned(t, cpus[0], func(p *Pinned) {
		locked(func() {
			assert.ErrorIs(t, p.Move(cpus[0]), errOtherThread)
			assert.ErrorIs(t, p.Restore(), errOtherThread)
			assert.Equal(t, cpus, cpusOf(t, 0))
		})
		assert.Equal(t, cpus[:1], cpusOf(t, 0))
	})
}

// Each goroutine keeps its thread until all have started, so that they use up
// the idle threads, of which the main thread is likely to be one. The threads
// that the Go runtime then starts must not inherit a pinned thread's CPU.
func TestGoAvoidsTheMainThreadAndLeavesOtherThreadsAlone(t *testing.T) {
	cpus := allowed(t)
	var started, ended sync.WaitGroup
	for range 20 {
		const n = 16
		started.Add(n)
		ended.Add(n)
		for range n {
			Go(cpus[0], func(p *Pinned, err error) {
				defer ended.Done()
				if assert.NoError(t, err) {
					assert.NotEqual(t, os.Getpid(), unix.Gettid())
					assert.Equal(t, cpus, p.previous.cpus())
				}
				started.Done()
				started.Wait()
			})
		}
		ended.Wait()
	}
	assert.Equal(t, cpus, allowed(t))
}

func TestGoRestoresTheThreadHoweverFnEnds(t *testing.T) {
	cpus := allowed(t)
	for name, end := range map[string]func(){"return": func() {}, "Goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			var thread int
			pinned(t, cpus[0], func(*Pinned) {
				thread = unix.Gettid()
				end()
			})
			// Nothing tells when the goroutine is gone. Without Restore the thread
			// would end with it, and its mask would never be whole again.
			assert.Eventually(t, func() bool {
				m, err := readMask(thread)
				return err == nil && slices.Equal(cpus, m.cpus())
			}, time.Minute, time.Millisecond)
		})
	}
}

func TestGoRunsFnUnpinnedIfPinningFails(t *testing.T) {
	cpus := allowed(t)
	done := make(chan struct{})
	Go(-1, func(p *Pinned, err error) {
		defer close(done)
		assert.Nil(t, p)
		assert.ErrorContains(t, err, "CPU -1: no such CPU")
		assert.Equal(t, cpus, cpusOf(t, 0))
	})
	<-done
}

func TestGoRefusesNilAtTheCall(t *testing.T) {
	assert.PanicsWithValue(t, "affinity: Go called with a nil function", func() { Go(0, nil) })
}
