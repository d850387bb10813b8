// Package workspan tells whether fork-join code will use many cores, on a machine
// that has few.
//
// The work of a computation is the time of all its parts together, which is how
// long it takes on one worker. Its span is the time of the longest chain of parts
// that must follow each other, which is how long it would take on any number. Work
// divided by span is its parallelism: the most that more cores can ever gain.
// [Measure] finds both, and the places in the source where the span's time goes.
// Those are the places to make parallel next.
//
// # What counts as a part
//
// A part is the code between two forks or joins. Measure knows the order that
// [runtime.Split], the Join functions, scopes, the functions of package parallel
// and graphs put parts in, also beneath [runtime.Do] in a library. It does not see
// an order that comes from a lock or a channel, nor a limit of the machine such as
// the bandwidth of its memory.
//
// # Waits
//
// A part that sleeps, reads a file or waits for another goroutine takes that much
// longer, in the work and in the span. That includes waits for submitted tasks,
// groups and a parallel.Stage, which run on other goroutines and are not looked
// into. On Linux, time in which another process has taken the core is left out.
//
// The parts run one at a time, as on a runtime with one worker. So they must not
// wait for each other, other than at a join.
//
// # Forks of nanoseconds
//
// Timing a part takes some tens of nanoseconds. Measure subtracts that, but only
// to within a few, so the figures are rough if the average part takes less than a
// microsecond, and the report then says so. An interrupt lengthens the part that it
// hits, so a span under about 100 µs shows only that the true one is no longer.
//
// # The collector
//
// A part is charged for the collector's pauses that fall in it, and for the marking
// that its allocations make it do. The collector's own goroutines are not counted.
// To see the computation alone, measure with GOGC=off.
package workspan

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pilfer/pilfer/runtime"
)

// Measure runs fn once, dividing its work as that many workers would, on however
// few cores there are. It panics if workers is less than 1.
//
// fn runs on the caller's goroutine alone, so it takes as long as on one worker. Its
// results are those of a parallel run, and a panic goes on in the caller. The
// number of workers decides into how many ranges a loop is cut, and how many
// accumulators and states it makes. Other goroutines are not affected.
func Measure(workers int, fn func(*runtime.Worker)) Report {
	if workers < 1 {
		panic(fmt.Errorf("workspan: Measure: %d workers is less than 1", workers))
	}
	if fn == nil {
		panic(runtime.ErrNilFunc)
	}
	var m *meter
	runtime.Do(func(w *runtime.Worker) {
		// A limit comes with a Worker that has no forks on offer. On one that has some,
		// as a task's may, Split would make two calls that are not seen as a fork.
		runtime.WithLimit(w, math.MaxInt, func(w *runtime.Worker) { m = run(workers, func() { fn(w) }) })
	})

	r := Report{Work: max(m.work, m.chain.Length), Span: m.chain.Length, Workers: workers, Parts: m.parts}
	for s, took := range timesBySite(m.chain) {
		r.Sites = append(r.Sites, Site{Time: took, What: s.what, Function: s.function, File: s.file, Line: s.line})
	}
	slices.SortFunc(r.Sites, func(a, b Site) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.What, b.What))
	})
	return r
}
