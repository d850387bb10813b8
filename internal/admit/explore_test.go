//go:build pilfer_explore

package admit

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/share"
)

func TestExploreWaitingProducers(t *testing.T) {
	twoProducers := func(s *stage) {
		s.producer(waitForRoom, 1)()
		s.consumer(0)
		explore.Parallel(s.producer(waitForRoom, 2), s.producer(waitForRoom, 3))
		s.checkOrder(1, 2)
	}
	exploreStage(t, "on a ring", setting{}, twoProducers)
	exploreStage(t, "without a ring", setting{policy: Ageing}, twoProducers)

	exploreStage(t, "a newcomer overtakes no waiter", setting{}, func(s *stage) {
		explore.SetUp(func() { explore.Go(s.producer(waitForRoom, 1, 2)) })
		s.consumer(0)
		s.producer(waitForRoom, 3)()
		s.checkOrder(1, 2, 3)
	})
	exploreStage(t, "a producer gives up as room comes", setting{}, func(s *stage) {
		s.producer(waitForRoom, 1)()
		s.consumer(0)
		err := s.offer(Normal, 2, Request{Ctx: context.Background(), MaxWait: time.Hour})
		explore.Assert(err == nil || errors.Is(err, ErrFull), "%v", err)
		explore.Coast()
		s.producer(waitForRoom, 3, 4)() // on the recycled waiter
	})
	exploreStage(t, "a backlog moves up", setting{}, func(s *stage) {
		s.producer(ignoreBound, 1, 2)()
		s.consumer(0)
		s.producer(ignoreBound, 3, 4)()
		s.checkOrder(1, 2, 3, 4)
	})
	exploreStage(t, "the oldest is dropped", setting{}, func(s *stage) {
		replace := func(v int) {
			oldest, removed, admitted := s.lane().Replace(Item[int]{Task: v}, new(Request), func(int) Verdict { return Take })
			explore.Assert(admitted, "%d was refused", v)
			if s.accepted = append(s.accepted, v); removed {
				s.remove(oldest)
			}
		}
		s.producer(waitForRoom, 1)()
		s.consumer(0)
		explore.Parallel(func() { replace(2) }, func() { replace(3) })
	})
	exploreStage(t, "a place at a bound", setting{}, func(s *stage) {
		var b Bound
		b.Init(&s.set.env, 1, ByKey)
		r := waitForRoom
		r.Door = s.queue.Door()
		use := func() {
			explore.Assert(b.Acquire(&r) == nil && s.running.Add(1) == 1, "no place, or one too many")
			s.running.Add(-1)
			b.Release()
		}
		explore.Parallel(use, use, use)
	})
}

func TestExploreDeques(t *testing.T) {
	exploreStage(t, "a thief against the owner", setting{}, func(s *stage) {
		s.parent(0, 1, 2, 3)()
		s.consumer(0)
		s.consumer(1)
	})
	exploreStage(t, "a thief that runs long leaves the rest to others", setting{}, func(s *stage) {
		s.parent(0, 1, 2, 3)()
		wakes, seen := s.woken, false
		explore.Parallel(func() { seen = s.set.Pending() }, func() { s.take(1); s.take(0) })
		explore.Assert(seen || s.woken != wakes, "a worker may sleep beside a stolen task")
		s.settle()
		s.consumer(0)
	})
	exploreStage(t, "two thieves rob each other", setting{}, func(s *stage) {
		s.parent(0, 1)()
		s.parent(1, 2)()
		steal := func(slot int) {
			picker := s.set.NewPicker(slot)
			if v, ok := picker.steal(s.lane(), s.lane().deque(1-slot)); ok {
				s.run(v)
			}
		}
		explore.Parallel(func() { steal(0) }, func() { steal(1) })
	})
	exploreStage(t, "a task without a slot pushes while the holder looks", setting{}, func(s *stage) {
		s.parent(1, 1)()
		s.take(1)
		s.consumer(0)
		s.parent(0, 2)()
	})
	exploreStage(t, "a first child against a thief", setting{}, func(s *stage) {
		s.consumer(1)
		s.parent(0, 1, 2)()
		s.checkOrder(1, 2)
	})
	exploreStage(t, "the start of a child makes room for a producer", setting{}, func(s *stage) {
		s.parent(0, 1)()
		s.consumer(0)
		s.producer(waitForRoom, 2)()
	})
	exploreStage(t, "a steal makes room for a producer", setting{}, func(s *stage) {
		s.parent(0, 1)()
		s.consumer(1)
		s.producer(waitForRoom, 2)()
	})
	exploreStage(t, "a task that resumes makes room for a producer", setting{}, func(s *stage) {
		s.lane().Suspend(0, 2) // the first takes up no room
		s.consumer(0)
		explore.Parallel(s.producer(waitForRoom, 1), func() { s.lane().Suspend(0, -1) })
	})
	exploreStage(t, "a stall ends, although it begins while a producer waits", setting{}, func(s *stage) {
		s.busy = true
		s.lane().Suspend(0, 1)
		s.producer(waitForRoom, 1)()
		explore.Parallel(s.producer(waitForRoom, 2), func() { s.lane().Suspend(0, 1) })
		s.settle()
		s.consumer(0)
	})
	exploreStage(t, "a stall's grace ends as room comes", setting{}, func(s *stage) {
		s.busy = true
		s.lane().Suspend(0, 2)
		s.consumer(0)
		explore.Parallel(s.producer(waitForRoom, 1), func() { s.lane().Suspend(0, -1) })
		s.settle()
		explore.Assert(s.lane().line.extra.Load() == 0, "the added place has stayed")
	})
}

func TestExploreTidy(t *testing.T) {
	// idle leaves the lane active and empty beside another, so that the next Tidy deactivates it.
	idle := func(s *stage, first func()) {
		first()
		s.take(0)
		explore.Assert(s.offer(High, 7, waitForRoom) == nil, "refused")
		s.take(0)
		s.lane().seen = s.lane().progress()
	}
	against := func(push func(*stage) func()) func(*stage) {
		return func(s *stage) {
			idle(s, s.parent(0, 1))
			explore.Parallel(push(s), s.tidy)
			s.settle()
			s.checkReservations()
			s.consumer(1)
		}
	}
	exploreStage(t, "against a push to the ring", setting{size: 2 * reserveAhead},
		against(func(s *stage) func() { return s.producer(waitForRoom, 2) }))
	exploreStage(t, "against a push to a deque", setting{},
		against(func(s *stage) func() { return s.parent(0, 2) }))
	exploreStage(t, "against a suspension", setting{},
		against(func(s *stage) func() { return func() { s.lane().Suspend(0, 1) } }))
	exploreStage(t, "against a push to a deque that keeps its reservation", setting{},
		func(s *stage) {
			s.lane().Suspend(0, 1)
			against(func(s *stage) func() { return s.parent(0, 2) })(s)
		})
	exploreStage(t, "against a steal", setting{}, func(s *stage) {
		idle(s, s.parent(0, 1))
		s.parent(0, 2, 3, 4)()
		explore.Parallel(func() { s.take(1); s.take(0) }, s.tidy)
		s.settle()
		s.checkReservations()
		s.consumer(0)
	})
	exploreStage(t, "against a push and a consumer", setting{long: true}, func(s *stage) {
		idle(s, s.producer(waitForRoom, 1))
		s.consumer(0)
		explore.Parallel(s.producer(waitForRoom, 2), s.tidy)
	})
	exploreStage(t, "a lane changes its level while a consumer looks", setting{}, func(s *stage) {
		idle(s, s.producer(waitForRoom, 1))
		s.producer(waitForRoom, 2)()
		wakes, found := s.wakes.Load(), false
		explore.Parallel(func() { found = s.set.Pending() }, func() { s.lane().Boost(Immediate, +1) })
		explore.Assert(found || s.wakes.Load() != wakes, "a look has missed the lane, and nobody is woken")
		s.consumer(0)
	})
}

// A lane that has tasks becomes inactive too, if it is paused or at its limit.
func TestExploreHeldLanes(t *testing.T) {
	// hold leaves a task in the lane, beside another active lane, so that the next Tidy deactivates it.
	hold := func(s *stage, push func(), stop func()) {
		other := s.set.NewQueue(QueueConfig{Size: 1, RingSize: 1, Weight: 1}).Lane(Low)
		other.Requeue(Item[int]{Task: 7})
		other.ring.TryPop()
		push()
		stop()
		s.lane().seen = s.lane().progress()
	}
	pause := func(s *stage) func() { return func() { s.queue.SetPaused(true) } }
	resume := func(s *stage) func() { return func() { s.queue.SetPaused(false) } }
	fillLimit := func(s *stage) func() {
		return func() {
			for s.queue.acquire() {
			}
		}
	}
	race := func(s *stage, sides ...func()) {
		explore.Parallel(sides...)
		s.settle()
		s.consumer(1)
	}
	deactivate := func(s *stage) {
		s.tidy()
		explore.Assert(!s.lane().active.Load(), "the lane is still active")
	}
	exploreStage(t, "Tidy against a resume", setting{}, func(s *stage) {
		hold(s, s.producer(waitForRoom, 1), pause(s))
		race(s, s.tidy, resume(s))
	})
	exploreStage(t, "Tidy against a free place", setting{limit: 1}, func(s *stage) {
		hold(s, s.producer(waitForRoom, 1), fillLimit(s))
		race(s, s.tidy, s.queue.Done)
	})
	exploreStage(t, "a resume against a push to the ring", setting{}, func(s *stage) {
		hold(s, func() { s.producer(waitForRoom, 1)(); s.sweep(Take) }, pause(s))
		deactivate(s)
		race(s, s.producer(waitForRoom, 2), resume(s))
	})
	exploreStage(t, "a free place against a push to a deque", setting{limit: 2}, func(s *stage) {
		hold(s, func() { s.parent(0, 1)(); s.sweep(Take) }, fillLimit(s))
		deactivate(s)
		race(s, s.parent(0, 2), s.queue.Done)
	})
	exploreStage(t, "a free place wakes a worker", setting{limit: 1}, func(s *stage) {
		hold(s, s.producer(waitForRoom, 1), fillLimit(s))
		deactivate(s)
		explore.Assert(!s.set.Empty(), "Empty missed a task")
		s.consumer(0)
		s.queue.Done()
	})
	exploreStage(t, "a free place is open to every priority at once", setting{limit: 1}, func(s *stage) {
		hold(s, s.producer(waitForRoom, 1), fillLimit(s))
		explore.Assert(s.offer(High, 2, waitForRoom) == nil, "refused")
		high := s.queue.Lane(High)
		race(s, s.queue.Done, func() {
			explore.Assert(high.held() || high.active.Load(), "a worker would find only the lower priority")
		})
	})
	exploreStage(t, "a worker misses a lane that Tidy puts back", setting{limit: 1}, func(s *stage) {
		hold(s, s.producer(waitForRoom, 1), fillLimit(s))
		removed := s.set.NewQueue(QueueConfig{Size: 1})
		explore.Parallel(s.tidy, func() { s.queue.Done(); removed.Remove(); s.consumer(0) })
	})
}

func TestExploreSweep(t *testing.T) {
	exploreStage(t, "keeps the order against pops", setting{size: 2}, func(s *stage) {
		s.producer(ignoreBound, 1, 2, 3)()
		s.consumer(0)
		s.sweep(Keep)
		s.checkOrder(1, 2, 3)
	})
	exploreStage(t, "against a cancellation and a pop", setting{size: 2}, func(s *stage) {
		s.producer(waitForRoom, 1, 2)()
		s.consumer(0)
		explore.Parallel(func() { s.cancel(1) }, func() { s.sweep(Keep) })
	})
	exploreStage(t, "a cancellation makes room for a producer", setting{}, func(s *stage) {
		s.producer(waitForRoom, 1)()
		explore.Parallel(s.producer(waitForRoom, 2), func() { s.cancel(1) }, func() { s.sweep(Keep) })
		s.settle()
		s.consumer(0)
	})
	exploreStage(t, "taking all makes room for a producer", setting{}, func(s *stage) {
		s.producer(waitForRoom, 1)()
		s.consumer(0)
		explore.Parallel(s.producer(waitForRoom, 2), func() { s.sweep(Take) })
	})
	exploreStage(t, "a thief carries no task past it", setting{}, func(s *stage) {
		s.parent(0, 1)()
		s.take(0)
		s.parent(1, 2, 3, 4)()
		explore.Parallel(func() { s.take(0) }, func() { s.sweep(Take) })
	})
	exploreStage(t, "the lane never looks empty", setting{}, func(s *stage) {
		s.producer(waitForRoom, 1)()
		explore.Parallel(func() { s.sweep(Keep) }, func() { explore.Assert(!s.set.Empty(), "Empty missed a task") })
		s.settle()
		s.consumer(0)
	})
	exploreStage(t, "a cancelable task watches once room is short", setting{}, func(s *stage) {
		var watches, swept bool
		explore.Parallel(func() { watches = s.lane().Cancelable() }, func() { swept = s.lane().StartWatch(false) })
		explore.Assert(watches || swept, "the task does not watch its context")
	})
}

func TestExploreFair(t *testing.T) {
	exploreStage(t, "a lane leaves the tree as a child arrives", setting{policy: Fair, size: 2}, func(s *stage) {
		explore.Assert(s.offer(High, 7, waitForRoom) == nil, "refused")
		s.parent(0, 1)()
		s.take(0)
		s.take(0)
		explore.Parallel(s.parent(0, 2), func() { s.take(1) })
		s.settle()
		explore.Assert(s.lane().class.Busy() || len(s.removed) == 3, "a lane that is ready does not compete")
		s.consumer(0)
	})
}

// Only the Leave of a tenant's last task takes the lock.
func TestExploreTenantsComeAndGo(t *testing.T) {
	exploreStage(t, "two leave as a third joins", setting{}, func(s *stage) {
		tenanted := 0
		s.set.env.Tenanted = func(delta int) { tenanted += delta }
		q := s.queueForTenants()
		explore.Parallel(q.Join("a", 1).Leave, q.Join("a", 1).Leave, func() { q.Join("a", 1).Leave() })
		explore.Assert(tenanted == 0 && q.tenants.idle.Len() == 1, "the tenant is not idle, or is so twice")
	})
}

// A charge takes the lock only if its tenant may have to become a leader.
func TestExploreRanking(t *testing.T) {
	// charge returns a function that adds so many seconds to the tenant's time.
	charge := func(q *Queue[int], name string, seconds time.Duration) func() {
		var meter share.Meter
		meter.Switch(q.Join(name, 1).Account(Normal), 0)
		return func() { meter.ChargeUpTo(seconds * time.Second) }
	}
	// ranked returns a queue whose leaders are 0 to 9, with 10, 20 and so on seconds.
	ranked := func(s *stage) *Queue[int] {
		s.set.env.Tenanted = func(int) {}
		q := s.queueForTenants()
		for i := range listed {
			charge(q, strconv.Itoa(i), time.Duration(10*(i+1)))()
		}
		return q
	}
	check := func(q *Queue[int], names ...string) {
		explore.Coast()
		leaders := q.AppendLeaders(nil, "")
		explore.Assert(len(leaders) == listed, "there are %d leaders", len(leaders))
		for _, name := range names {
			explore.Assert(slices.ContainsFunc(leaders, func(l Leader) bool { return l.Name == name }), "%s is left out", name)
		}
	}
	exploreStage(t, "the last leader is charged as it is displaced", setting{}, func(s *stage) {
		q := ranked(s)
		explore.Parallel(charge(q, "0", 90), charge(q, "new", 95))
		check(q, "0", "new")
	})
	exploreStage(t, "two pass the bar as it is raised", setting{}, func(s *stage) {
		q := ranked(s)
		explore.Parallel(charge(q, "a", 25), charge(q, "b", 95), charge(q, "0", 1))
		check(q, "a", "b")
	})
}

func TestExploreLimit(t *testing.T) {
	exploreStage(t, "a serial queue", setting{limit: 1}, func(s *stage) {
		s.producer(ignoreBound, 1)()
		s.consumer(0)
		s.consumer(1)
		s.producer(waitForRoom, 2)()
		s.checkOrder(1, 2)
	})
	exploreStage(t, "children of two slots", setting{limit: 2, long: true}, func(s *stage) {
		s.parent(0, 1, 2)()
		s.parent(1, 3)()
		s.consumer(0)
		s.consumer(1)
		s.consumer(2)
	})
	exploreStage(t, "the worker that finishes turns to other work", setting{limit: 1}, func(s *stage) {
		s.producer(waitForRoom, 1)()
		picker := s.set.NewPicker(0)
		first, _ := picker.Pop()
		s.consumer(1)
		explore.Parallel(func() { s.run(first) }, s.producer(waitForRoom, 2))
	})
}

func TestExplorePause(t *testing.T) {
	pause := func(push func(*stage) func()) func(*stage) {
		return func(s *stage) {
			push(s)()
			s.consumer(0)
			s.queue.SetPaused(true)
			s.parent(0, 2)()
			s.producer(ignoreBound, 3)()
			s.settle()
			explore.Assert(len(s.removed) == 0 || len(s.removed) == 1 && s.removed[0] == 1, "%v started during the pause", s.removed)
			s.queue.SetPaused(false)
		}
	}
	exploreStage(t, "on a ring", setting{}, pause(func(s *stage) func() { return s.producer(waitForRoom, 1) }))
	exploreStage(t, "on a deque", setting{}, pause(func(s *stage) func() { return s.parent(1, 1) }))
	exploreStage(t, "without a ring", setting{policy: Fair}, pause(func(s *stage) func() { return s.producer(waitForRoom, 1) }))

	exploreStage(t, "resume against submit", setting{}, func(s *stage) {
		s.queue.SetPaused(true)
		s.consumer(0)
		explore.Parallel(s.producer(waitForRoom, 1), func() { s.queue.SetPaused(false) })
	})
}

func TestExploreClose(t *testing.T) {
	offer := func(s *stage, level, v int) func() {
		return func() {
			err := s.offer(level, v, waitForRoom)
			explore.Assert(err == nil || errors.Is(err, ErrClosed), "%v", err)
		}
	}
	exploreStage(t, "against the ring and a waiting producer", setting{}, func(s *stage) {
		explore.Parallel(offer(s, Normal, 1), offer(s, Normal, 2), func() { s.set.Close(); s.sweep(Take) })
	})
	exploreStage(t, "against a new lane", setting{}, func(s *stage) {
		explore.Parallel(offer(s, High, 1), func() { s.set.Close(); s.sweep(Take) })
	})
	exploreStage(t, "of a queue against a new lane", setting{}, func(s *stage) {
		explore.Parallel(offer(s, High, 1), func() { s.queue.Close(); s.sweep(Take) })
	})
	exploreStage(t, "seal against children", setting{}, func(s *stage) {
		s.parent(0, 1)()
		explore.Parallel(s.parent(0, 2), s.parent(1, 3), func() { s.set.Seal(); s.sweep(Take) })
	})
}
