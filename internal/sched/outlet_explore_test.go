//go:build pilfer_explore

package sched

import (
	"testing"

	"github.com/pilfer/pilfer/internal/explore"
)

func TestExploreOutlet(t *testing.T) {
	exploreEach(t, []model{
		{name: "an outsider offers while the owner is blocked", slots: 1, play: func(r *rig) {
			var stolen event
			r.s.Visit(nil, r.newTask(), func(w *Worker) {
				w.WithOutlet(func(o *Outlet) {
					explore.Go(func() { o.Offer(half(stolen.setOn)) })
					stolen.Wait()
				})
			})
		}},
		{name: "an offer races with the end", slots: 1, play: func(r *rig) {
			var watch explore.Object
			closed := false
			r.s.Visit(nil, r.newTask(), func(w *Worker) {
				w.WithOutlet(func(o *Outlet) {
					explore.Go(func() {
						o.Offer(half(func(*Worker) {
							explore.Step("run")
							watch.Read()
							explore.Assert(!closed, "a fork ran after its Outlet had closed")
						}))
					})
				})
				explore.Step("return")
				watch.Write()
				closed = true
			})
		}},
		{name: "the owner under a limit is woken to help", slots: 1, play: func(r *rig) {
			var stolen, helped event
			r.s.Visit(nil, r.newTask(), func(w *Worker) {
				w.WithLimit(2, func(w *Worker) {
					w.WithOutlet(func(o *Outlet) {
						o.Offer(half(func(*Worker) {
							stolen.Set()
							o.Offer(half(helped.setOn))
							helped.Wait()
						}))
						stolen.Wait()
					})
				})
			})
		}},
	})
}

func TestExploreQuiet(t *testing.T) {
	exploreEach(t, []model{
		{name: "a quiet owner blocks until its fork is stolen", slots: 1, timers: explore.Anytime, play: func(r *rig) {
			var stolen event
			r.s.Visit(nil, r.newTask(), func(w *Worker) {
				w.beginQuiet()
				r.join(w, stolen.waitOn, stolen.setOn)
			})
		}},
	})
}
