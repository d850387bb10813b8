// Package park tells goroutines apart, so that code which is about to wait finds
// the worker that it runs on.
//
// Go has no goroutine-local storage, and a context proves nothing, since contexts
// cross goroutines. On amd64, arm64 and 386 a [Table] is keyed by the address of
// the goroutine's descriptor, which three lines of assembly return. Elsewhere, and
// under the build tag purego, it reads the stack, which takes microseconds.
package park

import (
	"bytes"
	"runtime"
	"strconv"
	"sync"
)

// headers recycles the buffers that runtime.Stack would send to the heap.
var headers = sync.Pool{New: func() any { return new([32]byte) }}

// Goroutine returns the calling goroutine's number, from the line
// "goroutine 7 [running]:" with which its traceback begins. That takes
// microseconds, under a lock of Go's runtime.
func Goroutine() uint64 {
	buf := headers.Get().(*[32]byte)
	defer headers.Put(buf)
	id := numberAfter(buf[:runtime.Stack(buf[:], false)], "goroutine ")
	if id == 0 {
		panic("pilfer: unknown traceback format")
	}
	return id
}

// Creator returns the number of the goroutine that started the caller, or 0.
func Creator() uint64 { return creatorIn(traceback(false)) }

// Creators returns [Creator] for every goroutine, by its number. It stops the
// world, for some microseconds for each goroutine.
func Creators() map[uint64]uint64 {
	creators := map[uint64]uint64{}
	for one := range bytes.SplitSeq(traceback(true), []byte("\n\n")) {
		creators[numberAfter(one, "goroutine ")] = creatorIn(one)
	}
	return creators
}

func traceback(all bool) []byte {
	size := 4096 // a dozen frames or two
	if all {
		size *= runtime.NumGoroutine()
	}
	for ; ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, all); n < size {
			return buf[:n]
		}
	}
}

// creatorIn reads the line "created by main.f in goroutine 7".
func creatorIn(traceback []byte) uint64 {
	_, line, _ := bytes.Cut(traceback, []byte("\ncreated by "))
	return numberAfter(line, " in goroutine ")
}

// numberAfter returns the number that follows the first prefix in text, or 0.
func numberAfter(text []byte, prefix string) uint64 {
	_, text, _ = bytes.Cut(text, []byte(prefix))
	digits := text[:len(text)-len(bytes.TrimLeft(text, "0123456789"))]
	n, _ := strconv.ParseUint(string(digits), 10, 64)
	return n
}
