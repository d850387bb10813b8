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
		o := offsets{id: findID(), lockedThread: findWord(runtime.LockOSThread, runtime.UnlockOSThread), bubble: findBubble()}
		if o.lockedThread != 0 {
			o.lockCount = findLockCount(o.lockedThread)
		}
		found <- o
	}()
	return <-found
}

// A search is the offsets in a descriptor at which a field may still lie. Each
// experiment brings the field to a known state, and rules out the offsets that do not show it.
type search []uintptr

// trials is how often an experiment is repeated, because Go may change other
// words meanwhile, as when it preempts the goroutine.
const trials = 4

func newSearch(size, alignment uintptr) (s search) {
	for offset := uintptr(0); offset < size; offset += alignment {
		s = append(s, offset)
	}
	return s
}

func (s *search) expect(shows func(offset uintptr) bool) {
	*s = slices.DeleteFunc(*s, func(offset uintptr) bool { return !shows(offset) })
}

// result returns the one offset that is left, or 0.
func (s *search) result() uintptr {
	if len(*s) != 1 {
		return 0
	}
	return (*s)[0]
}

// findWord finds the word of the caller's descriptor that is nonzero just between set and unset.
func findWord(set, unset func()) uintptr {
	s := newSearch(goroutineSearch, wordSize)
	for range trials {
		set()
		s.expect(func(offset uintptr) bool { return *fieldOf[uintptr](descriptor(), offset) != 0 })
		unset()
		s.expect(func(offset uintptr) bool { return *fieldOf[uintptr](descriptor(), offset) == 0 })
	}
	return s.result()
}

// findID finds where two goroutines both have their own number.
func findID() uintptr {
	s := newSearch(goroutineSearch, wordSize)
	look := func() {
		id := readHeader().id
		s.expect(func(offset uintptr) bool { return *fieldOf[uint64](descriptor(), offset) == id })
	}
	look()
	looked := make(chan struct{})
	go func() { look(); close(looked) }()
	<-looked
	return s.result()
}

// findLockCount finds the number that goes up with the locks of the caller's thread.
func findLockCount(lockedThread uintptr) uintptr {
	s := newSearch(threadSearch, unsafe.Sizeof(uint32(0)))
	for locks := uint32(1); locks <= trials; locks++ {
		runtime.LockOSThread()
		thread := *fieldOf[unsafe.Pointer](descriptor(), lockedThread)
		s.expect(func(offset uintptr) bool { return *fieldOf[uint32](thread, offset) == locks })
	}
	for range trials {
		runtime.UnlockOSThread()
	}
	return s.result()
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
