//go:build !(386 || amd64 || arm || arm64 || loong64 || mips || mipsle || mips64 || mips64le || ppc64 || ppc64le || riscv64 || s390x || wasm) || !gc || purego

package goroutine

import (
	"runtime"
	"slices"
	"sync"
)

// A Table gives each goroutine a *T of its own. The zero value is empty.
//
// Get reads the stack in two steps. Whether the goroutine is within With at all
// shows in its return addresses, at some 30 ns a frame. Only then does it pay for
// the goroutine's number.
type Table[T any] struct {
	mu     sync.RWMutex
	values map[uint64]*T // by goroutine; guarded by mu
}

// Get returns the argument of the innermost With on the calling goroutine, or nil.
func (t *Table[T]) Get() *T {
	var pcs [64]uintptr // deeper than a request handler with its middleware
	if n := runtime.Callers(2, pcs[:]); n < len(pcs) && !slices.Contains(pcs[:n], markAddress) {
		return nil
	}
	id := ID()
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.values[id]
}

// With calls body, during which Get returns v on the calling goroutine.
func (t *Table[T]) With(v *T, body func()) {
	id := ID()
	defer t.swap(id, t.swap(id, v))
	markStack(body)
}

func (t *Table[T]) swap(id uint64, v *T) (old *T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values == nil {
		t.values = map[uint64]*T{}
	}
	if old, t.values[id] = t.values[id], v; v == nil {
		delete(t.values, id)
	}
	return old
}

// markStack leaves a known return address on the stack beneath body.
//
//go:noinline
func markStack(body func()) { body() }

var markAddress = func() uintptr {
	var pc [1]uintptr
	markStack(func() { runtime.Callers(2, pc[:]) })
	return pc[0]
}()
