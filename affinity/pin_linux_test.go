package affinity

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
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

func TestCPUOutsideTheAllowedSetChangesNothing(t *testing.T) {
	cpus := allowed(t)
	pinned(t, cpus[0], func(p *Pinned) {
		for _, cpu := range []int{-1, -64, slices.Max(cpus) + 1, 1 << 30} {
			want := fmt.Sprintf("affinity: CPU %d is not in the allowed set %s", cpu, formatCPUList(cpus))
			_, err := Pin(cpu)
			assert.EqualError(t, err, want)
			assert.EqualError(t, p.Move(cpu), want)
			assert.Equal(t, cpus[:1], cpusOf(t, 0))
		}
	})
}

// A child started from a pinned goroutine inherits one CPU, just as it would
// from taskset, and the kernel would let it leave that CPU.
func TestOnlyAllowedCPUsAreUsedUnderTaskset(t *testing.T) {
	const forbiddenVar = "AFFINITY_TEST_FORBIDDEN_CPU"
	cpus := allowed(t)
	if forbidden, err := strconv.Atoi(os.Getenv(forbiddenVar)); err == nil {
		require.Len(t, cpus, 1)
		pinned(t, cpus[0], func(p *Pinned) {
			assert.ErrorContains(t, p.Move(forbidden), "not in the allowed set")
			_, err := Pin(forbidden)
			assert.ErrorContains(t, err, "not in the allowed set")
			assert.Equal(t, cpus, cpusOf(t, 0))
		})
		return
	}
	if len(cpus) < 2 {
		t.Skip("needs two CPUs")
	}

	self, err := os.Executable()
	require.NoError(t, err)
	child := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), forbiddenVar+"="+strconv.Itoa(cpus[0]))
	var out []byte
	pinned(t, cpus[1], func(*Pinned) { out, err = child.CombinedOutput() })
	if errors.Is(err, unix.ENOEXEC) {
		t.Skip("an emulated test cannot start itself")
	}
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "--- PASS: "+t.Name())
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
		assert.ErrorContains(t, err, "CPU -1 is not in the allowed set")
		assert.Equal(t, cpus, cpusOf(t, 0))
	})
	<-done
}

func TestGoRefusesNilAtTheCall(t *testing.T) {
	assert.PanicsWithValue(t, "affinity: Go called with a nil function", func() { Go(0, nil) })
}
