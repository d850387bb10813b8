//go:build pilfer_explore

package sched

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/explore"
)

// once plays a model in one order only.
func once(t *testing.T, slots int, play func(*rig)) {
	require.Nil(t, explore.Run(explore.Options{MaxSteps: 1 << 20}, func() {
		explore.Coast()
		r := &rig{maxRunning: slots, joining: map[*Worker]*Task{}}
		r.s = New(Config{Source: r, Slots: slots})
		play(r)
		explore.Quiesce()
		r.checkAtRest()
		r.close()
	}).Failure)
}

func TestExploreThievesLookOnlyAtSlotsThatHaveForked(t *testing.T) {
	once(t, 20, func(r *rig) {
		marked := func() int { return len(slices.Collect(r.s.forking)) }
		var done event
		for range 18 {
			r.submit(done.waitOn)
		}
		explore.Quiesce()
		explore.Assert(marked() == 0, "%d slots are marked before any fork", marked())
		r.submit(func(w *Worker) { r.join(w, done.waitOn, nothing) })
		explore.Quiesce()
		explore.Assert(marked() == 1, "%d slots are marked, and one has forked", marked())
		done.Set()
		explore.Quiesce()
		explore.Assert(marked() == 0, "%d free slots are marked", marked())
	})
}

func TestExploreStealsInARowDoNotWriteTheirWidth(t *testing.T) {
	const steals = 100
	once(t, 2, func(r *rig) {
		r.submit(func(w *Worker) {
			var all event
			var seen []string // each write of an atomic changes how it prints, also one that is undone
			w.Scope(func(w *Worker) {
				for range steals {
					w.Spawn(half(func(thief *Worker) {
						if seen = append(seen, fmt.Sprint(&thief.width.Load().others)); len(seen) == steals {
							all.Set()
						}
					}))
				}
				all.Wait()
			})
			writes := len(slices.Compact(seen))
			explore.Assert(writes <= 2+steals/fakeStride, "%d of %d steals wrote the width, not just one for each checkpoint", writes, steals)
		})
	})
}
