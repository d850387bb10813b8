package runtime_test

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
)

// fjEachLoneWorker tests each kind of Worker as the holder of the only P.
func fjEachLoneWorker(t *testing.T, test func(*testing.T, fjHost)) {
	fjProcs(t, 1)
	t.Run("Run", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		test(t, func(fn func(*runtime.Worker)) { fjRun(t, rt, fn) })
	})
	t.Run("Do", func(t *testing.T) { test(t, runtime.Do) })
}

func fjLoopback(t *testing.T) (client, server net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err = net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	server, err = listener.Accept()
	require.NoError(t, err)
	return client, server
}

// Left to itself, Go polls the network of a busy process every 10 ms. So a byte
// that is sent as soon as the last was read, and is read within half that time,
// was served by the job. One that outlasts as much of the job's own work was not.
// In the remaining rounds the machine ran something else, and they prove nothing.
func TestLongJobServesTheHostsSockets(t *testing.T) {
	const step, prompt, rounds = 50 * time.Microsecond, 5 * time.Millisecond, 200
	fjEachLoneWorker(t, func(t *testing.T, host fjHost) {
		client, server := fjLoopback(t)
		var received atomic.Int64
		var reader sync.WaitGroup
		defer reader.Wait()
		defer client.Close()
		reader.Go(func() {
			defer server.Close()
			for b := make([]byte, 1); ; received.Add(1) {
				if _, err := server.Read(b); err != nil {
					assert.ErrorIs(t, err, io.EOF)
					return
				}
			}
		})

		served, neglected := 0, 0
		host(func(w *runtime.Worker) {
			last := time.Now()
			for sent, deadline := int64(1), last.Add(patience); served+neglected < rounds && last.Before(deadline); sent++ {
				if _, err := client.Write([]byte{0}); !assert.NoError(t, err) {
					return
				}
				var worked time.Duration
				for ; received.Load() < sent; worked += step {
					fjWork(step)
					w.Checkpoint()
				}
				now := time.Now()
				if now.Sub(last) < prompt {
					served++
				} else if worked >= prompt {
					neglected++
				}
				last = now
			}
		})
		// Not all: after a yield that the system prolonged, the job puts off the next.
		assert.GreaterOrEqual(t, served, rounds*3/4, "%d rounds were neglected", neglected)
	})
}

// fjInNewProcess runs test in a process of its own with one P, and gives it a
// function that counts the descriptors opened since, which no other test can affect.
func fjInNewProcess(t *testing.T, test func(opened func() int)) {
	const variable = "PILFER_TEST_ALONE"
	if os.Getenv(variable) == t.Name() {
		count := func() int {
			list, err := os.ReadDir("/proc/self/fd")
			assert.NoError(t, err)
			return len(list)
		}
		client, server := fjLoopback(t) // Go's own poller opens some at its first use.
		require.NoError(t, errors.Join(client.Close(), server.Close()))
		before := count()
		test(func() int { return count() - before })
		return
	}
	self, err := os.Executable()
	require.NoError(t, err)
	child := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$", "-test.timeout="+(2*patience).String())
	child.Env = append(os.Environ(), variable+"="+t.Name(), "GOMAXPROCS=1")
	out, err := child.CombinedOutput()
	if errors.Is(err, syscall.ENOEXEC) {
		t.Skip("an emulated test cannot start itself")
	}
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "--- PASS: "+t.Name())
}

// fjUsePoller keeps w busy for long enough to go through Go's poller, which takes a descriptor.
func fjUsePoller(w *runtime.Worker, opened func() int) {
	for start := time.Now(); opened() == 0 || time.Since(start) < 2*time.Millisecond; {
		w.Checkpoint()
	}
}

func TestShutdownLeavesNoDescriptor(t *testing.T) {
	fjInNewProcess(t, func(opened func() int) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		fjRun(t, rt, func(w *runtime.Worker) { fjUsePoller(w, opened) })
		require.NoError(t, rt.Close())
		assert.Zero(t, opened())
	})
}

func TestDoLeavesNoDescriptor(t *testing.T) {
	fjInNewProcess(t, func(opened func() int) {
		runtime.Do(func(w *runtime.Worker) { fjUsePoller(w, opened) })
		fjEventually(t, "the descriptor is closed", func() bool { return opened() == 0 })
	})
}

func TestSuspendedTasksAddNoDescriptors(t *testing.T) {
	fjInNewProcess(t, func(opened func() int) {
		rt, hold := newRuntime(t, runtime.Config{Workers: 1}), newGate(t)
		for range 20 {
			suspended := make(chan struct{})
			fjStart(t, rt, func(w *runtime.Worker) {
				fjUsePoller(w, opened)
				runtime.Blocking(func() { close(suspended); hold.wait() })
			})
			<-suspended
		}
		assert.LessOrEqual(t, opened(), 1, "no more than the workers")
	})
}

func TestCallersOfDoAddNoDescriptors(t *testing.T) {
	fjInNewProcess(t, func(opened func() int) {
		var callers sync.WaitGroup
		defer callers.Wait()
		hold := newGate(t)
		defer hold.open()
		for range 40 {
			worked := make(chan struct{})
			callers.Go(func() {
				runtime.Do(func(w *runtime.Worker) {
					fjUsePoller(w, opened)
					close(worked)
					hold.wait()
				})
			})
			<-worked
		}
		assert.LessOrEqual(t, opened(), 1, "no more than GOMAXPROCS")
	})
}

// fjWork keeps the processor busy for d, as a leaf of real work would.
func fjWork(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}
