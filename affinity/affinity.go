// Package affinity tells which CPUs a process may use and how they are related,
// and pins goroutines to them.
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

// Allowed returns the CPUs on which the process may run, in increasing order,
// as taskset, a cpuset or a container has left them. The answer is the same on
// a pinned goroutine.
func Allowed() ([]int, error) {
	m, err := processMask()
	if err != nil {
		return nil, err
	}
	return m.cpus(), nil
}
