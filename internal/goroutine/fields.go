package goroutine

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

// offsets says where Go's runtime keeps what this package reads. An offset is 0 if
// it is not known; the first word of a descriptor is none of these.
//
// Each field changes only by the goroutine's own action, so it reads them without
// a race.
type offsets struct {
	id           uintptr // in a goroutine's descriptor: its number, a uint64
	lockedThread uintptr // in a goroutine's descriptor: that of the thread it is locked to, or nil
	lockCount    uintptr // in a thread's descriptor: its calls of LockOSThread, a uint32
	bubble       uintptr // in a goroutine's descriptor: its bubble, or nil
}

var fields = findFields()

// The searches stay within these many bytes. In Go 1.26 the fields lie inside them,
// and the descriptors are longer, on systems of 32 bits and of 64.
const (
	wordSize        = unsafe.Sizeof(uintptr(0))
	goroutineSearch = 96 + 40*wordSize
	threadSearch    = 128 * wordSize
)

func fieldOf[T any](descriptor unsafe.Pointer, offset uintptr) *T {
	return (*T)(unsafe.Add(descriptor, offset))
}

func (o *offsets) locks() int {
	thread := *fieldOf[unsafe.Pointer](descriptor(), o.lockedThread)
	if thread == nil {
		return 0
	}
	return int(*fieldOf[uint32](thread, o.lockCount))
}

// findFields experiments on a new goroutine, since the one that initializes
// packages is locked to its thread already.
func findFields() offsets {
	if descriptor() == nil {
		return offsets{}
	}
	found := make(chan offsets)
	go func() {
		o := offsets{id: findID(), lockedThread: findLockedThread(), bubble: findBubble()}
		if o.lockedThread != 0 {
			o.lockCount = findLockCount(o.lockedThread)
		}
		found <- o
	}()
	return <-found
}

// findWord returns the offset of the one word of the caller's descriptor that is
// nonzero just between set and unset, or 0. It tries several times, because Go may
// change other words meanwhile, as when it preempts the goroutine.
func findWord(set, unset func()) (offset uintptr) {
	const trials = 4
	var ruledOut [goroutineSearch / wordSize]bool
	observe := func(isSet bool) {
		for i := range ruledOut {
			if word := *fieldOf[uintptr](descriptor(), uintptr(i)*wordSize); (word != 0) != isSet {
				ruledOut[i] = true
			}
		}
	}
	for range trials {
		set()
		observe(true)
		unset()
		observe(false)
	}
	for i, out := range ruledOut {
		if out {
			continue
		}
		if offset != 0 {
			return 0
		}
		offset = uintptr(i) * wordSize
	}
	return offset
}

// findID returns the offset at which two goroutines both have their own number, or 0.
func findID() uintptr {
	matches := func() (found []uintptr) {
		id := readHeader().id
		for offset := uintptr(0); offset < goroutineSearch; offset += wordSize {
			if *fieldOf[uint64](descriptor(), offset) == id {
				found = append(found, offset)
			}
		}
		return found
	}
	other := make(chan []uintptr)
	go func() { other <- matches() }()
	theirs := <-other
	if both := slices.DeleteFunc(matches(), func(o uintptr) bool { return !slices.Contains(theirs, o) }); len(both) == 1 {
		return both[0]
	}
	return 0
}

func findLockedThread() uintptr { return findWord(runtime.LockOSThread, runtime.UnlockOSThread) }

// findLockCount returns the offset of the number that goes up and down with the
// locks of the caller's thread, or 0.
func findLockCount(lockedThread uintptr) uintptr {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := *fieldOf[unsafe.Pointer](descriptor(), lockedThread)
	for offset := uintptr(0); offset < threadSearch; offset += unsafe.Sizeof(uint32(0)) {
		count := fieldOf[uint32](thread, offset)
		before := *count
		runtime.LockOSThread()
		during := *count
		runtime.UnlockOSThread()
		if before == 1 && during == 2 && *count == 1 {
			return offset
		}
	}
	return 0
}

// findBubble returns the offset of the bubble, or 0. Only a test can enter a bubble,
// so no experiment shows this field. It is taken to lie at a known distance from the
// labels, and only in the releases of Go on which the tests have confirmed that.
func findBubble() uintptr {
	if !strings.HasPrefix(runtime.Version(), "go1.26") && !strings.HasPrefix(runtime.Version(), "go1.27") {
		return 0
	}
	var fromLabels struct {
		_, _   uintptr // the labels, and the timer of time.Sleep
		_      int64   // when that sleep ends
		_, _   uint32  // the states of a select and of a profile
		_      uintptr // a coroutine
		bubble uintptr
	}
	empty := Labels{unsafe.Pointer(new([]struct{ key, value string }))} // as those releases keep labels
	labels := findWord(func() { SetLabels(empty) }, func() { SetLabels(Labels{}) })
	if labels == 0 {
		return 0
	}
	return labels + unsafe.Offsetof(fromLabels.bubble)
}
