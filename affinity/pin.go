package affinity

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
)

var (
	errNotPermitted = errors.New("no such CPU is online in the process's cpuset")
	errRestored     = errors.New("affinity: the goroutine is no longer pinned")
	errOtherThread  = errors.New("affinity: Pinned used by a goroutine other than the pinned one")
)

// A Pinned is what [Pin] and [Go] give a goroutine that they have tied to a CPU, so
// that it can move to another or come free again. Only that goroutine may use it.
type Pinned struct {
	thread   int  // the kernel's id of the locked thread
	previous mask // the thread's CPUs before Pin
	process  mask // the process's at that time
	restored bool
}

// Pin locks the calling goroutine to its thread and confines the thread to cpu,
// which may be any of the [Permitted] set. After an error nothing has changed.
//
// Any goroutine can find itself on the main thread, where Pin fails with
// [ErrMainThread]; [Go] has no such case. If the goroutine ends without calling
// [Pinned.Restore], its thread ends with it.
func Pin(cpu int) (*Pinned, error) {
	runtime.LockOSThread()
	p, err := pinLocked(cpu)
	if err != nil {
		runtime.UnlockOSThread()
	}
	return p, err
}

func pinLocked(cpu int) (*Pinned, error) {
	if onMainThread() {
		return nil, ErrMainThread
	}
	previous, err := threadMask()
	if err != nil {
		return nil, err
	}
	process, err := processMask()
	if err != nil {
		return nil, err
	}
	if err := confine(cpu); err != nil {
		return nil, err
	}
	return &Pinned{thread: threadID(), previous: previous, process: process}, nil
}

// confine restricts the calling thread to cpu, if the kernel lets it.
func confine(cpu int) error {
	if cpu < 0 || cpu > maxCPU {
		return fmt.Errorf("affinity: pin to CPU %d: %w", cpu, errNotPermitted)
	}
	if err := setThreadMask(maskOf(cpu)); err != nil {
		return fmt.Errorf("affinity: pin to CPU %d: %w", cpu, err)
	}
	return nil
}

// Move pins the goroutine to another CPU of the [Permitted] set, without touching
// its thread lock. After an error it is pinned as before.
func (p *Pinned) Move(cpu int) error {
	switch {
	case p.restored:
		return errRestored
	case p.thread != threadID():
		return errOtherThread
	}
	return confine(cpu)
}

// Restore gives the thread back the CPUs that it had, and undoes Pin's thread
// lock. If an operator has changed the process's CPUs meanwhile, the thread follows
// that change. Further calls do nothing. After an error the lock stays, so that no
// other goroutine inherits a confined thread.
func (p *Pinned) Restore() error {
	switch {
	case p.restored:
		return nil
	case p.thread != threadID():
		return errOtherThread
	}
	process, err := processMask()
	if err != nil {
		return err
	}
	cpus := restoredCPUs(p.previous.cpus(), p.process.cpus(), process.cpus())
	if err := setThreadMask(maskOf(cpus...)); err != nil {
		return fmt.Errorf("affinity: restore CPUs %s: %w", formatCPUList(cpus), err)
	}
	p.restored = true
	runtime.UnlockOSThread()
	return nil
}

// restoredCPUs returns the CPUs for a thread that had previous, when the process had
// before and now has after. An ordinary thread had all of the process's, and gets them
// all. Any other, as under an outer Pin, loses those that the process has lost.
func restoredCPUs(previous, before, after []int) []int {
	kept := slices.DeleteFunc(slices.Clone(previous), func(cpu int) bool {
		return slices.Contains(before, cpu) && !slices.Contains(after, cpu)
	})
	if len(kept) == 0 || slices.Equal(previous, before) {
		return after
	}
	return kept
}

// Go calls fn on a new goroutine that is pinned to cpu, and restores the thread
// when fn returns or calls [runtime.Goexit]. If pinning fails, fn still runs,
// unpinned, and receives nil and the reason, which is never [ErrMainThread].
// Go panics if fn is nil.
func Go(cpu int, fn func(*Pinned, error)) {
	if fn == nil {
		panic("affinity: Go called with a nil function")
	}
	goLocked(func() {
		p, err := pinLocked(cpu)
		if err != nil {
			runtime.UnlockOSThread()
		} else {
			defer p.Restore() //nolint:errcheck // On failure the thread ends with the goroutine.
		}
		fn(p, err)
	})
}

// goLocked calls fn on a new goroutine that is locked to a thread other than
// the main one.
func goLocked(fn func()) {
	go func() {
		runtime.LockOSThread()
		if !onMainThread() {
			fn()
			return
		}
		// While this goroutine holds the main thread, no other can land on it.
		defer runtime.UnlockOSThread()
		locked := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			close(locked)
			fn()
		}()
		<-locked
	}()
}
