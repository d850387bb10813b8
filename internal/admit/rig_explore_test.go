//go:build pilfer_explore

package admit

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A stage is a queue, of size 1 as a rule, whose consumers sleep as workers do:
// they look once more, and then wait for Wake. Its tasks are the numbers below 8.
type stage struct {
	set   *Set[int]
	queue *Queue[int]
	wakes prim.Int32
	woken int // wakes, for the explorer to poll

	claimed [8]prim.Bool // by whoever starts or cancels the task
	busy    bool         // for Env.Busy
	tidied  time.Duration

	log               explore.Object
	accepted, removed []int // removed is in the order of the pops, given one consumer
	running           prim.Int32
	over              bool
}

// A setting is what a stage is made with. The zero value has a ring and two preemptions.
type setting struct {
	policy      Policy
	size, limit int
	long        bool // too long for a second preemption
}

func exploreStage(t *testing.T, name string, with setting, play func(*stage)) {
	t.Run(name, func(t *testing.T) {
		opts := explore.Options{Preemptions: 2, Timers: explore.Anytime}
		if with.long {
			opts.Preemptions = 1
		}
		explore.Check(t, opts, func() {
			s := new(stage)
			s.set = NewSet(Env{
				Wake:  func() { s.woken = int(s.wakes.Add(1)) },
				Now:   func() time.Duration { return 0 },
				Slots: func() int { return 1 },
				Busy:  func() bool { return s.busy },
			}, with.policy, time.Second, func(int) time.Duration { return 0 })
			size := max(with.size, 1)
			s.queue = s.set.NewQueue(QueueConfig{Size: size, RingSize: size, Weight: 1, Limit: with.limit})
			s.lane()
			play(s)
			s.finish()
		})
	})
}

func (s *stage) queueForTenants() *Queue[int] {
	deferred := new(Bound)
	deferred.Init(&s.set.env, 1, ByDeferred)
	return s.set.NewQueue(QueueConfig{Size: 1, RingSize: 1, Deferred: deferred, TenantLabels: func(string) *taskctx.Labels { return nil }})
}

func (s *stage) lane() *Lane[int] { return s.queue.Lane(Normal) }

var (
	waitForRoom = Request{Ctx: context.Background(), MaxWait: Forever}
	ignoreBound = Request{Ctx: context.Background(), Force: true}
)

// offer submits v as the engine does from outside, and returns the refusal, if any.
func (s *stage) offer(level, v int, r Request) error {
	r.Door = s.queue.Door()
	if lane := s.queue.Lane(level); lane.TryPush(v) {
		s.set.env.Wake()
	} else if err := lane.Admit(Item[int]{Task: v}, &r); err != nil {
		return err
	}
	s.accepted = append(s.accepted, v)
	return nil
}

// producer offers values in order, and insists that each is accepted.
func (s *stage) producer(r Request, values ...int) func() {
	return func() {
		for _, v := range values {
			err := s.offer(Normal, v, r)
			explore.Assert(err == nil, "%d was refused: %v", v, err)
		}
	}
}

// parent submits values as a task on the given slot does.
func (s *stage) parent(slot int, values ...int) func() {
	return func() {
		var children local.Parent
		for _, v := range values {
			if s.lane().PushLocal(slot, &children, v, NewChild) {
				s.accepted = append(s.accepted, v)
				s.set.env.Wake()
			}
		}
	}
}

func (s *stage) remove(values ...int) {
	s.log.Write()
	s.removed = append(s.removed, values...)
}

// cancel ends v, unless it has started, and leaves its entry behind.
func (s *stage) cancel(v int) {
	if !s.claimed[v].Swap(true) {
		s.remove(v)
		s.lane().AddDead(nil)
	}
}

// sweep buries the dead, and gives the others the verdict.
func (s *stage) sweep(verdict Verdict) {
	for lane := range s.queue.Used {
		lane.Sweep(func(v int) (int, Verdict) {
			if s.claimed[v].Load() {
				return v, Remove
			}
			if verdict == Take {
				s.remove(v)
			}
			return v, verdict
		})
	}
}

func (s *stage) tidy() {
	s.tidied += tidyEvery
	s.set.Tidy(s.tidied)
}

// consumer starts a thread that takes tasks for the given slot.
func (s *stage) consumer(slot int) {
	explore.Go(func() {
		picker := s.set.NewPicker(slot)
		for !s.over {
			if v, ok := picker.Pop(); ok {
				s.run(v)
			} else if seen := int(s.wakes.Load()); s.set.Pending() {
				explore.Yield()
			} else {
				explore.Block("sleep", func() bool { return s.woken != seen || s.over })
			}
		}
	})
}

// take runs one task on the given slot, if it finds one, and looks no further.
func (s *stage) take(slot int) {
	picker := s.set.NewPicker(slot)
	if v, ok := picker.Pop(); ok {
		s.run(v)
	}
}

func (s *stage) run(v int) {
	switch {
	case s.claimed[v].Swap(true):
		s.lane().RemoveDead(1)
	case s.queue.Limited():
		explore.Assert(s.running.Add(1) <= s.queue.limit, "more tasks run than the limit")
		s.remove(v)
		s.running.Add(-1)
		s.queue.Done()
	default:
		s.remove(v)
	}
}

// settle waits for the consumers to sleep, and explores no further.
func (s *stage) settle() {
	explore.Quiesce()
	explore.Coast()
}

// finish checks that no task is left over, and that the lane's counts add up.
func (s *stage) finish() {
	s.settle()
	s.over = true
	explore.Assert(slices.Equal(slices.Sorted(slices.Values(s.accepted)), slices.Sorted(slices.Values(s.removed))),
		"accepted %v, but removed %v", s.accepted, s.removed)
	s.checkReservations()
	l := s.lane()
	explore.Assert(l.entries() == int(l.dead.Load()), "%d entries are left, and %d count as dead", l.entries(), l.dead.Load())
}

// checkReservations checks the lane's third invariant, while nothing is under way.
func (s *stage) checkReservations() {
	l := s.lane()
	sum := l.tenanted.Load()
	for d := range l.deques {
		reserved, need := d.reserved.Load(), d.queued()+d.suspended.Load()
		explore.Assert(reserved >= need, "slot %d needs %d and has reserved %d", d.slot, need, reserved)
		explore.Assert(slices.Contains(*l.reserving.Load(), d) == (reserved > 0), "slot %d is listed wrongly", d.slot)
		sum += reserved
	}
	explore.Assert(sum == l.reservedRoom.Load(), "%d are reserved, but the lane counts %d", sum, l.reservedRoom.Load())
}

func (s *stage) checkOrder(values ...int) {
	s.settle()
	got := slices.DeleteFunc(slices.Clone(s.removed), func(v int) bool { return !slices.Contains(values, v) })
	explore.Assert(slices.Equal(got, values), "removed in the order %v", s.removed)
}
