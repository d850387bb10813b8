package runtime_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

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

func TestLongJobServesTheHostsSockets(t *testing.T) {
	// Left to itself, Go polls the network of a busy process every 10 ms, which
	// is 200 of these steps. A loaded machine only makes the steps fewer.
	const step, prompt, rounds, wanted = 50 * time.Microsecond, 80, 200, 20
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

		served := 0
		host(func(w *runtime.Worker) {
			for sent := int64(1); sent <= rounds && served < wanted; sent++ {
				if _, err := client.Write([]byte{0}); !assert.NoError(t, err) {
					return
				}
				steps := 0
				for ; received.Load() < sent; steps++ {
					fjWork(step)
					w.Checkpoint()
				}
				if steps < prompt {
					served++
				}
			}
		})
		assert.Equal(t, wanted, served)
	})
}

// fjEventFDs counts the process's eventfds, of which Go's own poller has one.
func fjEventFDs() (n int) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == "anon_inode:[eventfd]" {
			n++
		}
	}
	return n
}

// fjIdleEventFDs is fjEventFDs once Go's poller has started, and no worker is left.
func fjIdleEventFDs(t *testing.T) int {
	fjEventually(t, "earlier tests' workers have left", func() bool { return goleak.Find() == nil })
	client, server := fjLoopback(t)
	defer client.Close()
	defer server.Close()
	return fjEventFDs()
}

// fjOpenDescriptor keeps w busy until it has opened its way into Go's poller.
func fjOpenDescriptor(w *runtime.Worker, idle int) {
	for fjEventFDs() <= idle {
		w.Checkpoint()
	}
}

func TestIdleWorkersHoldNoDescriptor(t *testing.T) {
	fjEachLoneWorker(t, func(t *testing.T, host fjHost) {
		idle := fjIdleEventFDs(t)
		host(func(w *runtime.Worker) { fjOpenDescriptor(w, idle) })
		fjEventually(t, "the worker has closed its descriptor", func() bool { return fjEventFDs() <= idle })
	})
}

func TestSuspendedTaskHoldsNoDescriptor(t *testing.T) {
	fjProcs(t, 1)
	idle := fjIdleEventFDs(t)
	fjRun(t, newRuntime(t, runtime.Config{Workers: 1}), func(w *runtime.Worker) {
		fjOpenDescriptor(w, idle)
		runtime.Blocking(func() { assert.LessOrEqual(t, fjEventFDs(), idle) })
	})
}

// fjWork keeps the processor busy for d, as a leaf of real work would.
func fjWork(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}
