package workloads

import (
	"fmt"
	"sync/atomic"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/sim"
	"github.com/pilfer/pilfer/internal/sched"
	pilfer "github.com/pilfer/pilfer/runtime"
)

// costs measures the steps that the simulation charges for.
func costs() *harness.Workload {
	c := sim.Measured
	return &harness.Workload{
		Name:    "costs",
		Note:    fmt.Sprintf("The simulation charges %v, %v, %v and %v for these, in this order.", c.InPlace, c.Offer, c.Steal, c.Transfer),
		Title:   "The steps that the simulation charges for, %s of each",
		Sizes:   harness.Sizes{20_000, 20_000, 4},
		Item:    "step",
		Want:    itself,
		Columns: []harness.Metric{harness.Each},
		Rounds:  harness.Many,
		Contestants: []harness.Contestant{
			{Name: "a fork in place", Run: forksBeneath(sched.Keep), Workers: 1},
			{Name: "a fork offered and taken back", Run: forksBeneath(1), Workers: 1},
			{Name: "a steal", Run: steals, Workers: 2, Procs: 2},
			{Name: "a cache line to the other core", Run: lineTransfers, Procs: 2},
		},
	}
}

// onOffer calls body with n more forks on offer, each of them a call of half.
func onOffer(w *pilfer.Worker, n int, half, body func(*pilfer.Worker)) {
	if n == 0 {
		body(w)
		return
	}
	pilfer.JoinVoid(w, func(w *pilfer.Worker) { onOffer(w, n-1, half, body) }, half)
}

// forksBeneath times empty forks by a worker that has so many on offer already.
func forksBeneath(offered int) func(*harness.Trial) {
	identity := func(_ *pilfer.Worker, n uint64) uint64 { return n }
	return func(t *harness.Trial) {
		rt := newRuntime(t.Workers)
		defer rt.Close()
		within(rt, func(w *pilfer.Worker) {
			onOffer(w, offered, func(*pilfer.Worker) {}, func(w *pilfer.Worker) {
				timed(func(p harness.Params) (sum uint64) {
					for range p.Size {
						a, b := pilfer.Split(w, identity, 0, 1)
						sum += a + b
					}
					return sum
				})(t)
			})
		})
	}
}

// steals times a thief that empties a deque whose owner keeps away. The thief
// is held in the first fork until all the others are on offer.
func steals(t *harness.Trial) {
	rt := newRuntime(t.Workers)
	defer rt.Close()
	for t.Next() {
		var (
			filled, emptied atomic.Bool
			stolen          = new(paddedCount)
		)
		hold := func(*pilfer.Worker) { spinUntil(filled.Load) }
		half := func(*pilfer.Worker) {
			if stolen.Add(1) == uint64(t.Size) {
				emptied.Store(true)
			}
		}
		within(rt, func(w *pilfer.Worker) {
			onOffer(w, 1, hold, func(w *pilfer.Worker) {
				onOffer(w, t.Size, half, func(*pilfer.Worker) {
					t.Time(func() {
						filled.Store(true)
						spinUntil(emptied.Load)
					})
					t.Answer(stolen.Load())
				})
			})
		})
	}
}

// lineTransfers has two goroutines add to one counter by turns. A turn moves
// the line twice: once to be read, and once to be written.
func lineTransfers(t *harness.Trial) {
	timed(func(p harness.Params) uint64 {
		moves := new(paddedCount)
		chunks(2, 2, func(side, _ int) {
			for mine := 2 * uint64(side); mine < uint64(p.Size); mine += 4 {
				spinUntil(func() bool { return moves.Load() == mine })
				moves.Add(2)
			}
		})
		return moves.Load()
	})(t)
}

func spinUntil(done func() bool) {
	for !done() { //nolint:revive // waiting is all that it does
	}
}
