//go:build pilfer_explore

package sched

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
)

// Unless a model says otherwise no timer fires, so that the end of a stall cannot cover
// up for a lost wake-up or a lost slot.

func TestExploreSleepAndWake(t *testing.T) {
	exploreEach(t, []model{
		{name: "a task arrives as the worker goes to sleep", slots: 1, play: func(r *rig) {
			r.submit(nothing)
			r.submit(nothing)
			r.submit(nothing)
		}},
		{name: "one worker is held", slots: 2, long: true, play: func(r *rig) {
			var ran event
			r.submit(ran.waitOn)
			r.submit(ran.setOn)
		}},
		{name: "a task queues a child and runs long", slots: 2, long: true, play: func(r *rig) {
			var ran event
			r.submit(nothing)
			r.submit(func(*Worker) {
				r.submit(ran.setOn)
				ran.Wait()
			})
		}},
		{name: "a fork is offered as a worker goes to sleep", slots: 2, long: true, play: func(r *rig) {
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

func TestExploreFreeSlots(t *testing.T) {
	exploreEach(t, []model{
		{name: "a task resumes as the slot comes free", slots: 1, play: func(r *rig) {
			var res result
			explore.SetUp(func() { r.submit(func(w *Worker) { r.await(w, &res) }) })
			r.submit(nothing)
			res.resolve(nil)
		}},
		{name: "a resize meets two that go to sleep", slots: 2, long: true, play: func(r *rig) {
			var ready event
			explore.SetUp(func() { r.submit(ready.waitOn); r.submit(ready.waitOn) })
			ready.Set()
			r.s.Resize(1)
		}},
		{name: "a task arrives while a resize has the free slots", slots: 2, long: true, play: func(r *rig) {
			explore.SetUp(func() { r.submit(nothing) })
			explore.Parallel(func() { r.submit(nothing) }, func() { r.s.Resize(1) })
		}},
		{name: "two resizes meet a slot that comes free", slots: 3, long: true, play: func(r *rig) {
			var low, high event
			explore.SetUp(func() { r.submit(low.waitOn); r.submit(low.waitOn); r.submit(high.waitOn) })
			explore.SetUp(low.Set)
			high.Set()
			var shrunk event
			explore.Parallel(func() { r.s.Resize(1); shrunk.Set() }, func() { shrunk.Wait(); r.s.Resize(2) })
			explore.Assert(len(*r.s.positions.Load()) >= 2, "a position in service is hidden")
		}},
		{name: "two take the two free slots", slots: 2, long: true, play: func(r *rig) {
			var a, b result
			explore.SetUp(func() {
				r.submit(func(w *Worker) { r.await(w, &a) })
				r.submit(func(w *Worker) { r.await(w, &b) })
			})
			explore.Parallel(func() { a.resolve(nil) }, func() { b.resolve(nil) })
		}},
		{name: "a task arrives as a resumer takes the last slot", slots: 1, maxSlots: 2, long: true, play: func(r *rig) {
			var res result
			var ran event
			explore.SetUp(func() { r.submit(func(w *Worker) { r.await(w, &res); ran.Wait() }) })
			explore.Parallel(func() { res.resolve(nil) }, func() { r.submit(ran.setOn) })
		}},
		{name: "a slot is replaced as it comes free", slots: 1, maxSlots: 2, play: func(r *rig) {
			var ready event
			explore.SetUp(func() { r.submit(ready.waitOn) })
			ready.Set()
			r.s.mu.Lock()
			r.s.replaceQuietest()
			r.s.unlock()
			r.submit(nothing)
		}},
	})
}

func TestExploreJoin(t *testing.T) {
	exploreEach(t, []model{
		{name: "nested joins", slots: 2, long: true, play: func(r *rig) {
			r.submit(func(w *Worker) {
				r.join(w, nothing, func(w *Worker) { r.join(w, nothing, nothing) })
				r.join(w, nothing, nothing)
			})
		}},
		{name: "the joiner helps its thief", slots: 2, long: true, play: func(r *rig) {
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
					stolen.Set()
				})
			})
		}},
		{name: "a stolen half exits its goroutine", slots: 2, play: func(r *rig) {
			var stolen event
			r.submit(func(w *Worker) {
				r.join(w, stolen.waitOn, func(*Worker) { stolen.Set(); runtime.Goexit() })
				explore.Failf("the joiner went on")
			})
		}},
		{name: "spawned children", slots: 2, long: true, play: func(r *rig) {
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
		{name: "a caller forks", slots: 1, play: func(r *rig) {
			var stolen event
			r.submit(nothing)
			r.s.Visit(nil, r.newTask(), func(w *Worker) { r.join(w, stolen.waitOn, stolen.setOn) })
		}},
	})
}

func TestExploreHandOff(t *testing.T) {
	parent := func(r *rig, child func(*Worker)) func(*Worker) {
		return func(w *Worker) {
			var res result
			r.submit(func(w *Worker) { child(w); res.resolve(w) })
			r.await(w, &res)
		}
	}
	exploreEach(t, []model{
		{name: "a task waits for its child", slots: 1, play: func(r *rig) {
			r.submit(parent(r, nothing))
		}},
		{name: "a spare is used again", slots: 1, play: func(r *rig) {
			r.submit(func(w *Worker) { parent(r, parent(r, nothing))(w); parent(r, nothing)(w) })
		}},
		{name: "the child runs on another slot", slots: 2, long: true, play: func(r *rig) {
			r.submit(parent(r, nothing))
		}},
		{name: "one task readies two", slots: 1, play: func(r *rig) {
			var a, b result
			explore.SetUp(func() { r.submit(func(w *Worker) { r.await(w, &a) }) })
			r.submit(func(w *Worker) { r.await(w, &b) })
			r.submit(func(w *Worker) { a.resolve(w); b.resolve(w) })
		}},
		{name: "a task readies one and exits its goroutine", slots: 1, play: func(r *rig) {
			var res result
			r.submit(func(w *Worker) { r.await(w, &res) })
			r.submit(func(w *Worker) { res.resolve(w); runtime.Goexit() })
		}},
		{name: "a lingering worker hands back", slots: 1, linger: true, long: true, timers: explore.Anytime, play: func(r *rig) {
			r.submit(parent(r, nothing))
		}},
		{name: "resize", slots: 2, long: true, play: func(r *rig) {
			r.submit(parent(r, nothing))
			r.s.Resize(1)
		}},
	})
}

func TestExploreBlock(t *testing.T) {
	exploreEach(t, []model{
		{name: "the call waits for a queued task", slots: 1, play: func(r *rig) {
			var ran event
			r.submit(func(w *Worker) { r.block(w, ran.Wait) })
			r.submit(ran.setOn)
		}},
		{name: "one standby covers two calls", slots: 1, play: func(r *rig) {
			var ran event
			r.submit(func(w *Worker) {
				r.submit(ran.setOn)
				r.block(w, func() {})
				r.block(w, ran.Wait)
			})
		}},
		{name: "the next holder blocks too", slots: 1, long: true, play: func(r *rig) {
			var ready event
			r.submit(func(w *Worker) { r.block(w, ready.Wait) })
			r.submit(func(w *Worker) { r.block(w, ready.Wait) })
			ready.Set()
		}},
		{name: "the call exits its goroutine", slots: 1, long: true, play: func(r *rig) {
			r.submit(func(w *Worker) {
				defer r.addRunning(+1)
				r.block(w, runtime.Goexit)
			})
			r.submit(nothing)
		}},
	})
}

func TestExploreResumers(t *testing.T) {
	// lockOut has the next holder of the slot wait for a lock of the task's.
	lockOut := func(r *rig, w *Worker) {
		var lock prim.Mutex
		var started result
		lock.Lock()
		r.submit(func(*Worker) { started.resolve(nil); lock.Lock() })
		r.await(w, &started)
		lock.Unlock()
	}
	exploreEach(t, []model{
		{name: "two tasks resume at once", slots: 1, play: func(r *rig) {
			var a, b result
			r.submit(func(w *Worker) { r.await(w, &a) })
			r.submit(func(w *Worker) { r.await(w, &b) })
			a.resolve(nil)
			b.resolve(nil)
		}},
		{name: "a time slice ends", slots: 1, play: func(r *rig) {
			var queued, ran event
			r.submit(func(w *Worker) {
				queued.Wait()
				r.endSlice(w)
				ran.Wait()
			})
			r.submit(ran.setOn)
			queued.Set()
		}},
		{name: "a stalled task ends", slots: 1, timers: explore.Anytime, play: func(r *rig) {
			r.submit(func(w *Worker) { lockOut(r, w) })
		}},
		{name: "a stalled task reaches a checkpoint", slots: 1, long: true, timers: explore.Anytime, play: func(r *rig) {
			r.submit(func(w *Worker) { lockOut(r, w); r.endSlice(w) })
		}},
		{name: "a stalled task waits again", slots: 1, long: true, timers: explore.Anytime, play: func(r *rig) {
			r.submit(func(w *Worker) {
				var res result
				lockOut(r, w)
				r.submit(res.resolve)
				r.await(w, &res)
			})
		}},
	})
}

// The explorer's standby replaces a Worker whenever it runs, so every wrong guess is among the schedules.
func TestExploreReplacement(t *testing.T) {
	exploreEach(t, []model{
		{name: "a task waits for a later one", slots: 1, maxSlots: 2, play: func(r *rig) {
			var ran event
			r.submit(ran.waitOn)
			r.submit(ran.setOn)
		}},
		{name: "work arrives as the standby stands down", slots: 1, maxSlots: 2, long: true, play: func(r *rig) {
			var ran event
			r.submit(nothing)
			r.submit(ran.waitOn)
			r.submit(ran.setOn)
		}},
		{name: "a task waits for a resumer", slots: 1, maxSlots: 2, play: func(r *rig) {
			var res result
			var resumed event
			explore.SetUp(func() { r.submit(func(w *Worker) { r.await(w, &res); resumed.Set() }) })
			r.submit(func(*Worker) { res.resolve(nil); resumed.Wait() })
		}},
		{name: "a replaced task reaches a checkpoint", slots: 1, maxSlots: 2, long: true, play: func(r *rig) {
			var ran event
			r.submit(func(w *Worker) { ran.Wait(); r.endSlice(w) })
			r.submit(ran.setOn)
		}},
		{name: "a slot is replaced as it changes hands", slots: 1, maxSlots: 2, long: true, play: func(r *rig) {
			r.submit(func(w *Worker) {
				var res result
				r.submit(res.resolve)
				r.await(w, &res)
			})
		}},
		{name: "a slot is replaced as it is lent", slots: 1, maxSlots: 2, long: true, play: func(r *rig) {
			var ran event
			r.submit(func(w *Worker) { r.block(w, ran.Wait) })
			r.submit(ran.waitOn)
			r.submit(ran.setOn)
		}},
		{name: "a resize meets a replacement", slots: 2, maxSlots: 3, long: true, play: func(r *rig) {
			var ran event
			explore.SetUp(func() { r.submit(ran.waitOn); r.submit(ran.waitOn) })
			r.submit(ran.setOn)
			r.s.Resize(1)
		}},
		{name: "a replaced task has a fork on offer", slots: 1, maxSlots: 2, long: true, play: func(r *rig) {
			var stolen event
			r.submit(func(w *Worker) {
				w.ownWidth.others.Add(-1) // room for a thief
				w.countdown = fakeStride  // and no checkpoint unless one is asked for
				r.join(w, stolen.waitOn, stolen.setOn)
				w.ownWidth.others.Add(+1)
			})
			r.submit(nothing)
		}},
	})
}

func TestExploreWidth(t *testing.T) {
	exploreEach(t, []model{
		{name: "two thieves want the last place", slots: 1, play: func(r *rig) {
			outer := &width{s: r.s, limit: 2}
			inner := &width{s: r.s, limit: 3, outer: outer}
			var entered prim.Int32
			enter := func(x *width) func() {
				return func() {
					if x.enter() {
						entered.Add(1)
					}
				}
			}
			explore.Parallel(enter(outer), enter(inner))
			explore.Assert(entered.Load() == 1 && outer.others.Load() == 1, "%d thieves have the one place", entered.Load())
		}},
		{name: "a thief turns to a task that waits for another steal", slots: 2, long: true, play: func(r *rig) {
			var first, begun, second event
			r.s.Visit(nil, r.newTask(), func(w *Worker) {
				w.WithLimit(2, func(w *Worker) {
					explore.SetUp(func() { r.submit(first.waitOn) }) // so that only the thief can take the next task
					r.join(w, begun.waitOn, func(thief *Worker) {
						thief.slot.countdown = fakeStride // since a checkpoint gives up the place too
						r.submit(func(*Worker) { first.Set(); second.Wait() })
						begun.Set()
					})
					r.join(w, second.waitOn, second.setOn)
				})
			})
		}},
		{name: "a thief leaves a width that is over its limit", slots: 1, play: func(r *rig) {
			r.s.Visit(nil, r.newTask(), func(w *Worker) {
				x := w.width.Load()
				var begun, offered event
				r.join(w, func(w *Worker) {
					begun.Wait()
					x.others.Add(1) // as rejoinWidth does for a half that resumes
					r.join(w, func(*Worker) { offered.Set(); explore.Quiesce() }, func(by *Worker) {
						explore.Assert(by == w, "a steal with %d others in a width for %d", x.others.Load(), x.maxOthers())
					})
					x.others.Add(-1)
				}, func(*Worker) { begun.Set(); offered.Wait() })
			})
		}},
		{name: "a joiner under a limit is woken to help", slots: 1, play: func(r *rig) {
			var stolen, helped event
			r.s.Visit(nil, r.newTask(), func(w *Worker) {
				w.WithLimit(2, func(w *Worker) {
					r.join(w, stolen.waitOn, func(w *Worker) { stolen.Set(); r.join(w, helped.waitOn, helped.setOn) })
				})
			})
		}},
		{name: "a hidden fork is found once there is room", slots: 1, maxSlots: 2, long: true, play: func(r *rig) {
			var other, stolen event
			r.submit(func(w *Worker) {
				r.join(w, func(w *Worker) {
					r.submit(other.setOn)
					other.Wait()
					r.block(w, stolen.Wait)
				}, stolen.setOn)
			})
		}},
	})
}

func TestExploreSlotless(t *testing.T) {
	exploreEach(t, []model{
		{name: "a task is suspended with a fork on offer", slots: 1, play: func(r *rig) {
			var stolen result
			r.submit(func(w *Worker) {
				r.join(w, func(w *Worker) { r.await(w, &stolen) }, func(*Worker) { stolen.resolve(nil) })
			})
		}},
		{name: "a task forks within Block", slots: 1, play: func(r *rig) {
			var stolen event
			r.submit(func(w *Worker) {
				w.Block(func() { r.join(w, stolen.waitOn, stolen.setOn) })
			})
		}},
		{name: "two callers fork at once", slots: 1, long: true, play: func(r *rig) {
			var entered, stolen event
			explore.Parallel(
				func() { r.s.Visit(nil, r.newTask(), func(*Worker) { entered.Wait() }) },
				func() {
					r.s.Visit(nil, r.newTask(), func(w *Worker) {
						entered.Set()
						r.join(w, stolen.waitOn, stolen.setOn)
					})
				})
		}},
		{name: "a caller finds no place among the running", slots: 1, long: true, play: func(r *rig) {
			var stolen event
			taken, none := new(cell), r.s.slotless.cells.Load()
			taken.worker.Store(r.s.newWorker())
			r.s.slotless.cells.Store(new(slices.Repeat([]*cell{taken}, maxCells)))
			r.s.Visit(nil, r.newTask(), func(w *Worker) {
				r.s.slotless.cells.Store(none)
				r.join(w, nothing, nothing)
				r.join(w, stolen.waitOn, stolen.setOn)
			})
		}},
		// The model itself is the searcher that keeps others asleep, and then takes its second look.
		{name: "a fork moves back to a slot during a look", slots: 3, long: true, play: func(r *rig) {
			var stolen event
			var resumed result
			explore.SetUp(func() {
				r.submit(func(w *Worker) {
					w.checkpointBetweenTasks() // so that the next holder takes the task before the fork
					r.s.idle.add(oneSearcher)
					r.submit(stolen.waitOn)
					r.join(w, func(w *Worker) { r.await(w, &resumed); stolen.Wait() }, func(*Worker) { explore.Coast(); stolen.Set() })
				})
			})
			explore.Go(func() { resumed.resolve(nil) })
			r.s.idle.add(-oneSearcher)
			r.s.notifyIfWork()
		}},
	})
}

func TestExploreClose(t *testing.T) {
	exploreEach(t, []model{
		{name: "a worker goes idle as the scheduler closes", slots: 2, play: func(r *rig) {
			r.submit(func(*Worker) { r.submit(nothing) })
			r.close()
		}},
		{name: "a task is suspended", slots: 1, play: func(r *rig) {
			var res result
			r.submit(func(w *Worker) { r.submit(res.resolve); r.await(w, &res) })
			r.close()
		}},
		{name: "a lingering worker", slots: 1, linger: true, timers: explore.Anytime, play: func(r *rig) {
			r.submit(nothing)
			r.close()
		}},
	})
}

// A model is a use of a Scheduler. Beyond what play checks, every task and half
// must run once, and the Scheduler must come to rest with its counts in order.
type model struct {
	name     string
	slots    int
	maxSlots int
	linger   bool
	long     bool // too long for a third preemption
	timers   explore.TimerMode
	play     func(*rig)
}

func exploreEach(t *testing.T, models []model) {
	for _, m := range models {
		t.Run(m.name, func(t *testing.T) {
			preemptions := 3
			if m.long {
				preemptions = 2
			}
			explore.Check(t, explore.Options{Preemptions: preemptions, Timers: m.timers}, func() {
				r := &rig{maxRunning: max(m.slots, m.maxSlots), joining: map[*Worker]*Task{}}
				if m.timers != explore.Never {
					r.maxRunning++ // for a resumer that has stalled
				}
				cfg := Config{Source: r, Slots: m.slots, MaxSlots: m.maxSlots}
				if m.linger {
					cfg.Transient, cfg.IdleTimeout = true, time.Hour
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
