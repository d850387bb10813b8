//go:build pilfer_explore

package sched

import (
	"runtime"
	"testing"
	"time"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
)

// Unless a model says otherwise no timer fires, so that an overdraft cannot cover
// up for a lost wake-up or a lost slot.

func TestExploreSleepAndWake(t *testing.T) {
	exploreEach(t, []model{
		{name: "a task arrives as the worker goes to sleep", slots: 1, play: func(r *rig) {
			r.submit(nothing)
			r.submit(nothing)
			r.submit(nothing)
		}},
		{name: "one worker is held", slots: 2, play: func(r *rig) {
			var ran event
			r.submit(ran.waitOn)
			r.submit(ran.setOn)
		}},
		{name: "a task queues a child and runs long", slots: 2, play: func(r *rig) {
			var ran event
			r.submit(nothing)
			r.submit(func(*Worker) {
				r.submit(ran.setOn)
				ran.wait()
			})
		}},
		{name: "a fork is offered as a worker goes to sleep", slots: 2, play: func(r *rig) {
			var stolen event
			r.submit(nothing)
			r.submit(func(w *Worker) { r.join(w, stolen.waitOn, stolen.setOn) })
		}},
		{name: "a burst wakes workers one after another", slots: 3, long: true, play: func(r *rig) {
			var ran event
			r.submit(ran.waitOn)
			r.submit(ran.waitOn)
			r.submit(ran.setOn)
		}},
		{name: "a worker exits as a task arrives", slots: 1, linger: true, timers: explore.Anytime, play: func(r *rig) {
			r.submit(nothing)
			r.submit(nothing)
		}},
	})
}

func TestExploreJoin(t *testing.T) {
	exploreEach(t, []model{
		{name: "nested joins", slots: 2, play: func(r *rig) {
			r.submit(func(w *Worker) {
				r.join(w, nothing, func(w *Worker) { r.join(w, nothing, nothing) })
				r.join(w, nothing, nothing)
			})
		}},
		{name: "the joiner helps its thief", slots: 2, play: func(r *rig) {
			var offered event
			r.submit(func(w *Worker) {
				r.join(w, offered.waitOn, func(w *Worker) { r.join(w, offered.setOn, nothing) })
			})
		}},
		{name: "the thief goes on to another task", slots: 2, play: func(r *rig) {
			var stolen event
			r.submit(func(w *Worker) {
				r.join(w, stolen.waitOn, func(*Worker) {
					r.submit(func(w *Worker) { r.join(w, nothing, nothing) })
					stolen.set()
				})
			})
		}},
		{name: "a stolen half exits its goroutine", slots: 2, play: func(r *rig) {
			var stolen event
			r.submit(func(w *Worker) {
				r.join(w, stolen.waitOn, func(*Worker) { stolen.set(); runtime.Goexit() })
				explore.Failf("the joiner went on")
			})
		}},
		{name: "spawned children", slots: 2, play: func(r *rig) {
			r.submit(func(w *Worker) {
				var ended prim.Int32
				child := half(func(*Worker) { ended.Add(1) })
				w.Scope(func(w *Worker) {
					w.Spawn(half(func(w *Worker) { w.Spawn(child) }))
					w.Spawn(child)
				})
				explore.Assert(ended.Load() == 2, "the scope returned before its children had")
			})
		}},
		{name: "a guest forks", slots: 1, play: func(r *rig) {
			var stolen event
			r.submit(nothing)
			r.s.Visit(new(fakeTask), func(w *Worker) { r.join(w, stolen.waitOn, stolen.setOn) })
		}},
	})
}

func TestExploreHandOff(t *testing.T) {
	exploreEach(t, []model{
		{name: "a task waits for its child", slots: 1, play: func(r *rig) {
			var ran event
			r.submit(func(w *Worker) {
				r.submit(ran.setOn)
				r.lend(w, ran.wait)
			})
		}},
		{name: "two tasks resume at once", slots: 1, play: func(r *rig) {
			var ready event
			r.submit(func(w *Worker) { r.lend(w, ready.wait) })
			r.submit(func(w *Worker) { r.lend(w, ready.wait) })
			ready.set()
		}},
		{name: "a task is suspended with a fork on offer", slots: 1, play: func(r *rig) {
			var stolen event
			r.submit(func(w *Worker) {
				r.join(w, func(w *Worker) { r.lend(w, stolen.wait) }, stolen.setOn)
			})
		}},
		{name: "a fork moves back to a slot while two workers look", slots: 2, long: true, play: func(r *rig) {
			var start, stolen event
			leave := func(w *Worker) { start.wait(); r.lend(w, stolen.wait) }
			explore.SetUp(func() { r.submit(leave) })
			explore.SetUp(func() {
				r.submit(func(w *Worker) {
					r.join(w,
						func(w *Worker) { r.submit(leave); r.lend(w, start.wait); stolen.wait() },
						func(*Worker) { explore.Coast(); stolen.set() })
				})
			})
			start.set()
		}},
		{name: "a time slice ends", slots: 1, play: func(r *rig) {
			var queued, ran event
			r.submit(func(w *Worker) {
				queued.wait()
				r.pause(func() { w.endSlice(r.s.pace()) })
				ran.wait()
			})
			r.submit(ran.setOn)
			queued.set()
		}},
		{name: "overdraft", slots: 1, timers: explore.Anytime, play: func(r *rig) {
			var lock prim.Mutex
			var started event
			r.submit(func(w *Worker) {
				lock.Lock()
				r.submit(func(*Worker) { started.set(); lock.Lock() })
				r.lend(w, started.wait)
				lock.Unlock()
				r.pause(func() { w.endSlice(r.s.pace()) })
			})
		}},
		{name: "resize", slots: 2, play: func(r *rig) {
			var ready event
			r.submit(func(w *Worker) { r.lend(w, ready.wait) })
			r.submit(ready.setOn)
			r.s.Resize(1)
		}},
	})
}

func TestExploreClose(t *testing.T) {
	exploreEach(t, []model{
		{name: "a worker goes idle as the scheduler closes", slots: 2, play: func(r *rig) {
			r.submit(func(*Worker) { r.submit(nothing) })
			r.close()
		}},
		{name: "a lingering worker", slots: 1, linger: true, timers: explore.Anytime, play: func(r *rig) {
			r.submit(nothing)
			r.close()
		}},
	})
}

// A model is a use of a Scheduler. Beyond what play checks, every task and half
// must run once, and the Scheduler must come to rest with its books in order.
type model struct {
	name   string
	slots  int
	linger bool
	long   bool // too long for a third preemption
	timers explore.TimerMode
	play   func(*rig)
}

func exploreEach(t *testing.T, models []model) {
	for _, m := range models {
		t.Run(m.name, func(t *testing.T) {
			preemptions := 3
			if m.long {
				preemptions = 2
			}
			explore.Check(t, explore.Options{Preemptions: preemptions, Timers: m.timers}, func() {
				r := &rig{maxRunning: m.slots, joining: map[*Worker]Task{}}
				if m.timers != explore.Never {
					r.maxRunning++ // one overdraft
				}
				cfg := Config{Source: r, Slots: m.slots}
				if m.linger {
					cfg.Linger = time.Hour
				}
				r.s = New(cfg)
				m.play(r)

				explore.Quiesce()
				explore.Coast()
				r.checkAtRest()
				r.close()
			})
		})
	}
}
