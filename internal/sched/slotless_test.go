//go:build !pilfer_explore

package sched

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestEveryOfferOfASlotlessWorkerIsFound(t *testing.T) {
	s := idleScheduler(t)
	s.Resize(2) // so that a job has room for a thief
	rapid.Check(t, func(t *rapid.T) {
		var set slotless
		set.cells.Store(new([]*cell))
		bystanders := rapid.SampledFrom([]int{0, 62, 130}).Draw(t, "bystanders") // around the number of cells
		for range bystanders {
			set.addRunning(s.newWorker())
		}
		workers := []*Worker{s.newWorker(), s.newWorker(), s.newWorker(), s.newWorker()}
		suspended := map[*Worker]bool{} // the model: who is slotless, and how
		victims := NewVictims(rapid.Uint64().Draw(t, "seed"))
		with := func(action func(*Worker)) func(*rapid.T) {
			return func(t *rapid.T) { action(workers[rapid.IntRange(0, len(workers)-1).Draw(t, "worker")]) }
		}
		t.Repeat(map[string]func(*rapid.T){
			"run": with(func(w *Worker) {
				if set.addRunning(w); w.listing.overflow {
					set.offered(w)
				}
				suspended[w] = false
			}),
			"suspend": with(func(w *Worker) { set.suspend(w); suspended[w] = true }),
			"remove":  with(func(w *Worker) { set.remove(w); delete(suspended, w) }),
			"steal":   with(func(w *Worker) { w.forks.Thief().Steal() }),
			"offer": with(func(w *Worker) {
				if !suspended[w] {
					w.forks.Push(new(Frame))
					if w.listing.overflow {
						set.offered(w)
					}
				}
			}),
			"": func(t *rapid.T) {
				offering, running := false, bystanders
				for w, isSuspended := range suspended {
					if offering = offering || w.hasForks(); !isSuspended {
						running++
					}
				}
				require.Equal(t, running, len(slices.Collect(set.running))+int(set.overflow.Load()))
				for _, found := range []*Worker{set.find(nil, nil), set.find(&victims, nil)} {
					_, listed := suspended[found]
					require.Equal(t, offering, found != nil)
					require.Equal(t, offering, listed && found.hasForks())
				}
				require.Equal(t, offering && set.suspended.Len() > 0, set.anySuspended.Load(), "the robbed are dropped")
			},
		})
	})
}

func TestWorkersThatHaveRunTogetherKeepToCellsOfTheirOwn(t *testing.T) {
	s := idleScheduler(t)
	a, b := s.newWorker(), s.newWorker()
	s.slotless.addRunning(a)
	s.slotless.addRunning(b)
	own := b.listing.cell
	require.NotSame(t, a.listing.cell, own)
	s.slotless.remove(a)
	s.slotless.remove(b)

	s.slotless.addRunning(b) // although the first cell is free
	defer s.slotless.remove(b)
	require.Same(t, own, b.listing.cell)
	require.Len(t, *s.slotless.cells.Load(), 2)
}
