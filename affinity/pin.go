package affinity

import (
	"errors"
	"fmt"
	"runtime"
)

var (
	errRestored    = errors.New("affinity: the goroutine is no longer pinned")
	errOtherThread = errors.New("affinity: Pinned used by a goroutine other than the pinned one")
)

// Pinned is a goroutine's hold on a CPU. Only that goroutine may use it.
type Pinned struct {
	thread   int  // the kernel's id of the locked thread
	previous mask // the thread's CPUs before Pin
	restored bool
}

// Pin locks the calling goroutine to its thread and confines the thread to cpu,
// which must be in the [Allowed] set. After an error nothing has changed.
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
	if err := confine(cpu); err != nil {
		return nil, err
	}
	return &Pinned{thread: threadID(), previous: previous}, nil
}

// confine restricts the calling thread to cpu. The kernel enforces a cpuset, but
// would let the thread leave the set that taskset chose, hence the check.
func confine(cpu int) error {
	allowed, err := processMask()
	if err != nil {
		return err
	}
	if !allowed.has(cpu) {
		return fmt.Errorf("affinity: CPU %d is not in the allowed set %s", cpu, formatCPUList(allowed.cpus()))
	}
	if err := setThreadMask(maskOf(cpu)); err != nil {
		return fmt.Errorf("affinity: pin to CPU %d: %w", cpu, err)
	}
	return nil
}

// Move pins the goroutine to another CPU of the [Allowed] set, without touching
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
// lock. Further calls do nothing. After an error the lock stays, so that no
// other goroutine inherits a confined thread.
func (p *Pinned) Restore() error {
	switch {
	case p.restored:
		return nil
	case p.thread != threadID():
		return errOtherThread
	}
	if err := setThreadMask(p.previous); err != nil {
		return fmt.Errorf("affinity: restore CPUs %s: %w", formatCPUList(p.previous.cpus()), err)
	}
	p.restored = true
	runtime.UnlockOSThread()
	return nil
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
