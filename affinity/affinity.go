// Package affinity tells which CPUs a process may use and how they are related,
// and pins goroutines to them.
//
// Linux moves a thread from CPU to CPU as it sees fit, and each move leaves the
// thread's data behind in the old CPU's cache. A long computation may gain from
// staying put, above all on a CPU that has been set aside for it. To pin the workers
// of a runtime, set Pin in its Config. To pin a goroutine of your own, choose a CPU
// with [Allowed] and [Spread], and start the goroutine with [Go].
//
// It works on Linux. Elsewhere it builds, and whatever needs the kernel returns
// [ErrUnsupported].
//
// # What pinning changes
//
// A pinned goroutine is locked to its thread, and that thread alone is confined
// to one CPU. The process's own set, and the threads that the Go runtime starts
// later, are unaffected. But:
//
//   - A child process started from a pinned goroutine inherits the single CPU.
//   - Waking a pinned goroutine takes a switch of threads, which is far slower
//     than a switch of goroutines.
//   - An [iter.Pull] iterator must be made and used under the same thread lock.
//     Carrying one into or out of a pinned goroutine is a fatal error.
package affinity

import (
	"errors"
	"fmt"
	"runtime"
)

var (
	// ErrUnsupported is returned on systems other than Linux. It wraps
	// [errors.ErrUnsupported].
	ErrUnsupported = fmt.Errorf("affinity: %w on %s: CPU affinity needs Linux", errors.ErrUnsupported, runtime.GOOS)

	// ErrMainThread is returned by [Pin] on the process's main thread, whose CPU
	// set stands for that of the whole process. [Go] avoids that thread.
	ErrMainThread = errors.New("affinity: cannot pin the main thread")
)

// Allowed returns the CPUs on which the process's threads run unless they are pinned,
// in increasing order, as taskset, a cpuset or a container has left them. The answer
// is the same on a pinned goroutine.
func Allowed() ([]int, error) {
	m, err := processMask()
	if err != nil {
		return nil, err
	}
	return m.cpus(), nil
}

// Permitted returns the CPUs to which the kernel lets the process pin a thread, in
// increasing order: all that are online in its cpuset. That is more than [Allowed] if
// some are set aside, by taskset or by the kernel's option isolcpus. A process does not
// run on those unless it asks for them by number.
func Permitted() (cpus []int, err error) {
	// The kernel tells only by trimming a thread's request for all CPUs.
	done := make(chan struct{})
	goLocked(func() { // which stays locked, so that the thread ends with it
		defer close(done)
		var granted mask
		if err = setThreadMask(fullMask()); err == nil {
			granted, err = threadMask()
		}
		cpus = granted.cpus()
	})
	<-done
	return cpus, err
}
