package goroutine

import (
	"bytes"
	"runtime"
	"strconv"
	"sync"
)

// A header is what the first line of a goroutine's traceback says, as in
// "goroutine 7 [running, locked to thread, synctest bubble 2]:".
type header struct {
	id     uint64
	locked bool
	bubble BubbleID
}

// headerSize has room for the longest line, which GOTRACEBACK=system gives.
const headerSize = 192

// headers recycles the buffers that runtime.Stack would send to the heap.
var headers = sync.Pool{New: func() any { return new([headerSize]byte) }}

// readHeader takes microseconds, under a lock of Go's runtime.
func readHeader() header {
	buf := headers.Get().(*[headerSize]byte)
	defer headers.Put(buf)
	line := buf[:runtime.Stack(buf[:], false)]
	if end := bytes.IndexAny(line, "]{"); end >= 0 { // labels, which are any text, may follow
		line = line[:end]
	}
	id := numberAfter(line, "goroutine ")
	if id == 0 {
		panic("pilfer: unknown traceback format")
	}
	return header{
		id:     id,
		locked: bytes.Contains(line, []byte(", locked to thread")),
		bubble: BubbleID(numberAfter(line, ", synctest bubble ")),
	}
}

// numberAfter returns the number that follows the first prefix in text, or 0.
func numberAfter(text []byte, prefix string) uint64 {
	_, text, found := bytes.Cut(text, []byte(prefix))
	if !found {
		return 0
	}
	digits := text[:len(text)-len(bytes.TrimLeft(text, "0123456789"))]
	n, _ := strconv.ParseUint(string(digits), 10, 64)
	return n
}
