// Package park lets code that is about to wait find the slot that its goroutine
// holds, in whichever runtime, and lend it meanwhile.
//
// Go has no goroutine-local storage, and a context proves nothing, since
// contexts cross goroutines. So the answer is read from the stack, in two
// steps. Whether the goroutine is a worker at all shows in its return
// addresses, at some 30 ns a frame. Which worker it is takes its number from a
// formatted traceback: microseconds, under a lock of the Go runtime. Both
// belong on slow paths only.
package park

import (
	"bytes"
	"runtime"
	"slices"
	"strconv"
	"sync"
)

// A Holder is a goroutine's claim to run. Only that goroutine calls its methods.
type Holder interface {
	// Lend gives up the claim, calls wait, and takes the claim back, also if
	// wait panics or exits the goroutine.
	Lend(wait func())
}

// holders maps the number of each goroutine within Enter to its Holder.
var holders = struct {
	sync.RWMutex
	byGoroutine map[uint64]Holder
}{byGoroutine: map[uint64]Holder{}}

// Enter calls body, during which the calling goroutine is inside and h is its Holder.
func Enter(h Holder, body func()) {
	id := Goroutine()
	holders.Lock()
	holders.byGoroutine[id] = h
	holders.Unlock()
	defer func() {
		holders.Lock()
		delete(holders.byGoroutine, id)
		holders.Unlock()
	}()
	anchor(body)
}

// anchor leaves a known return address on the stack beneath body.
//
//go:noinline
func anchor(body func()) { body() }

var anchorAddress = func() uintptr {
	var pc [1]uintptr
	anchor(func() { runtime.Callers(2, pc[:]) })
	return pc[0]
}()

// Inside reports whether the calling goroutine is within Enter.
func Inside() bool {
	found, whole := findAnchor()
	return found || !whole && lookUp() != nil
}

// Current returns the calling goroutine's Holder, or nil outside.
func Current() Holder {
	if found, whole := findAnchor(); whole && !found {
		return nil
	}
	return lookUp()
}

// Wait calls wait, lending the caller's slot meanwhile if it has one.
func Wait(wait func()) { WaitAs(Current(), wait) }

// WaitAs is Wait for a caller that already has the result of Current.
func WaitAs(h Holder, wait func()) {
	if h == nil {
		wait()
		return
	}
	h.Lend(wait)
}

// findAnchor searches the top of the stack, and reports whether that was all of it.
func findAnchor() (found, whole bool) {
	var pcs [64]uintptr // deeper than a request handler with its middleware
	n := runtime.Callers(3, pcs[:])
	return slices.Contains(pcs[:n], anchorAddress), n < len(pcs)
}

func lookUp() Holder {
	id := Goroutine()
	holders.RLock()
	defer holders.RUnlock()
	return holders.byGoroutine[id]
}

// headers recycles the buffers that runtime.Stack would send to the heap.
var headers = sync.Pool{New: func() any { return new([32]byte) }}

// Goroutine returns the calling goroutine's number, from the line
// "goroutine 7 [running]:" with which its traceback begins.
func Goroutine() uint64 {
	buf := headers.Get().(*[32]byte)
	defer headers.Put(buf)
	header := bytes.TrimPrefix(buf[:runtime.Stack(buf[:], false)], []byte("goroutine "))
	number, _, _ := bytes.Cut(header, []byte(" "))
	id, err := strconv.ParseUint(string(number), 10, 64)
	if err != nil {
		panic("pilfer: unknown traceback format: " + err.Error())
	}
	return id
}
