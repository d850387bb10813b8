package workspan

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// minPreemption is the shortest lap that is checked for a wait for a core. The
	// check takes about a microsecond.
	minPreemption = 20 * time.Microsecond

	// yieldEvery is half of the time after which Go preempts a goroutine.
	yieldEvery = 5 * time.Millisecond
)

// A stopwatch times the laps of a goroutine that is locked to its thread.
//
// A span is a maximum, so one part that lost its core to another process would
// spoil it. Linux says how long a thread has been ready without running, and that
// time is left out. Elsewhere a lap is simply the time that has passed.
type stopwatch struct {
	clock prim.Clock
	began time.Duration // the present lap

	schedstat *os.File      // nil if the kernel does not tell, or the clock is fake
	delay     time.Duration // the thread's wait for a core, when it was last read
	yielded   time.Duration // when the goroutine last began a time slice of Go's
}

func newStopwatch() stopwatch {
	s := stopwatch{clock: prim.NewClock()}
	if runtime.GOOS == "linux" && !s.clock.Fake() {
		s.schedstat, _ = os.Open("/proc/thread-self/schedstat")
	}
	s.synchronize()
	return s
}

func (s *stopwatch) close() {
	if s.schedstat != nil {
		_ = s.schedstat.Close() // it was only read
	}
}

// lap returns the time of the present lap, and begins the next.
func (s *stopwatch) lap() time.Duration {
	began, delay := s.began, s.delay
	if s.began = s.clock.Now(); s.began-began >= minPreemption {
		s.synchronize()
	}
	took := max(s.began-began-(s.delay-delay), 0)
	if s.began-s.yielded >= yieldEvery {
		runtime.Gosched() // between two laps, rather than within one
		s.synchronize()
		s.yielded = s.began
	}
	return took
}

// synchronize reads the clock and the delay.
func (s *stopwatch) synchronize() {
	// The two readings must belong together, so they are repeated if the thread lost
	// its core between them. On a machine that is merely slow, that would never end.
	for range 3 {
		before := s.clock.Now()
		s.readDelay()
		if s.began = s.clock.Now(); s.began-before < minPreemption {
			return
		}
	}
}

// readDelay reads the second number of schedstat, and leaves delay alone if it cannot.
func (s *stopwatch) readDelay() {
	if s.schedstat == nil {
		return
	}
	var text [64]byte
	n, _ := s.schedstat.ReadAt(text[:], 0)
	_, rest, _ := bytes.Cut(text[:n], []byte(" "))
	second, _, _ := bytes.Cut(rest, []byte(" "))
	if ns, err := strconv.ParseInt(string(second), 10, 64); err == nil {
		s.delay = time.Duration(ns)
	}
}
