package sched

import (
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// A load is what the process's goroutines are doing, apart from those that read it.
type load struct {
	running, runnable, syscalls int
	marking                     bool // the garbage collector is
}

func (l load) busy() int { return l.running + l.runnable }

// loadReaders counts the goroutines, of all Schedulers, that exist to call readLoad. They must
// not take each other for work. One that waits for a lock is left out all the same, and may so
// hide a goroutine that is runnable. At worst that is a wrong guess, which is harmless.
var loadReaders atomic.Int32

// These are guarded by pausing.
var (
	loadSamples = [...]metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
		{Name: "/sched/goroutines/not-in-go:goroutines"},
		{Name: "/gc/cycles/total:gc-cycles"},
		{Name: "/sched/pauses/stopping/gc:seconds"},
	}
	collector collectorWatch
)

// readLoad waits until no Worker pauses for the network poller. That one would look
// blocked, and Go would not poll for it while the caller is runnable.
func (s *Scheduler) readLoad() (l load) {
	if prim.Exploring {
		return l
	}
	pausing.Lock()
	defer pausing.Unlock()
	metrics.Read(loadSamples[:])
	count := func(i int) int { return int(loadSamples[i].Value.Uint64()) }
	l.running, l.runnable, l.syscalls = count(0)-1, max(count(1)-max(int(loadReaders.Load())-1, 0), 0), count(2)
	if !s.fakeClock { // the watch needs the real one
		var pauses uint64
		for _, n := range loadSamples[4].Value.Float64Histogram().Counts {
			pauses += n
		}
		l.marking = collector.marking(int(pauses)-2*count(3), time.Now)
	}
	return l
}

// A collectorWatch tells whether the garbage collector is marking, which no metric says.
//
// The collector stops the world once before it marks and once after, so there is one pause
// too many for the completed cycles while it marks. A rare cycle takes a further pause, and
// leaves that surplus for good. So a surplus that does not go away is taken as the new normal.
type collectorWatch struct {
	normal int       // the surplus of pauses while the collector rests
	since  time.Time // of the first look in a row that found more; zero if the last did not
	last   time.Time // of the last such look
}

// longestMarking is how long a surplus is believed. If marking does take longer, the rest
// of it goes unnoticed, and the first look afterwards puts the watch right.
const longestMarking = 100 * time.Millisecond

func (c *collectorWatch) marking(surplus int, now func() time.Time) bool {
	if surplus > c.normal {
		t := now()
		if c.since.IsZero() || t.Sub(c.last) > longestMarking { // after such a gap it may be another cycle
			c.since = t
		}
		if c.last = t; t.Sub(c.since) < longestMarking {
			return true
		}
	}
	*c = collectorWatch{normal: surplus}
	return false
}
