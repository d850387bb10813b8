//go:build pilfer_explore

package admit

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
)

// A stage is a queue of size 1 whose consumers sleep as workers do: they look
// once more, and then wait for Wake.
type stage struct {
	set   *Set[int]
	queue *Queue[int]
	wakes prim.Int32
	woken int // wakes, for the explorer to poll

	log               explore.Object
	accepted, removed []int // removed is in the order of the pops, given one consumer
	running           prim.Int32
	over              bool
}

func newStage(policy Policy, limit int) *stage {
	s := new(stage)
	s.set = NewSet[int](Env{
		Wake:   func() { s.woken = int(s.wakes.Add(1)) },
		Inside: func() bool { return false },
		Own:    func() bool { return false },
		Now:    func() time.Duration { return 0 },
	}, policy, time.Second)
	s.queue = s.set.NewQueue(1, 1, limit)
	return s
}

// offer submits v as the runtime does, and returns the refusal, if any.
func (s *stage) offer(level, v int, r Request) error {
	lane := s.queue.Lane(level)
	if ring := lane.Ring(); ring != nil && ring.TryPush(v) {
		s.set.env.Wake()
	} else if evicted, didEvict, err := lane.Admit(v, r); err != nil {
		return err
	} else if didEvict {
		s.remove(evicted)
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

func (s *stage) remove(values ...int) {
	s.log.Write()
	s.removed = append(s.removed, values...)
}

func (s *stage) consume() {
	picker := s.set.NewPicker()
	for !s.over {
		if v, ok := picker.Pop(); ok {
			s.run(v)
		} else if seen := int(s.wakes.Load()); s.set.Pending() {
			explore.Yield()
		} else {
			explore.Block("sleep", func() bool { return s.woken != seen || s.over })
		}
	}
}

func (s *stage) run(v int) {
	if !s.queue.Limited() {
		s.remove(v)
		return
	}
	explore.Assert(s.running.Add(1) <= s.queue.limit, "more tasks run than the limit")
	s.remove(v)
	s.running.Add(-1)
	s.queue.Done()
}

// finish waits for the consumers to sleep, and checks that no value is left over.
func (s *stage) finish() {
	explore.Quiesce()
	explore.Coast()
	s.over = true
	explore.Assert(slices.Equal(slices.Sorted(slices.Values(s.accepted)), slices.Sorted(slices.Values(s.removed))),
		"accepted %v, but removed %v", s.accepted, s.removed)
}

func (s *stage) checkOrder(values ...int) {
	got := slices.DeleteFunc(slices.Clone(s.removed), func(v int) bool { return !slices.Contains(values, v) })
	explore.Assert(slices.Equal(got, values), "removed in the order %v", s.removed)
}

var waitForRoom = Request{Ctx: context.Background(), MaxWait: Forever}

func exploreStage(t *testing.T, name string, policy Policy, limit int, play func(*stage)) {
	t.Run(name, func(t *testing.T) {
		explore.Check(t, explore.Options{Preemptions: 2, Timers: explore.Anytime}, func() { play(newStage(policy, limit)) })
	})
}

func TestExploreWaitingProducers(t *testing.T) {
	twoProducers := func(s *stage) {
		s.queue.Lane(Normal)
		explore.Go(s.consume)
		explore.Parallel(s.producer(waitForRoom, 1, 2), s.producer(waitForRoom, 3))
		s.finish()
		s.checkOrder(1, 2)
	}
	exploreStage(t, "on a ring", Weighted, 0, twoProducers)
	exploreStage(t, "without a ring", Ageing, 0, twoProducers)

	exploreStage(t, "a newcomer overtakes no waiter", Weighted, 0, func(s *stage) {
		explore.Go(s.producer(waitForRoom, 1, 2))
		explore.Quiesce()
		explore.Go(s.consume)
		s.producer(waitForRoom, 3)()
		s.finish()
		s.checkOrder(1, 2, 3)
	})
	exploreStage(t, "a producer gives up as room comes", Weighted, 0, func(s *stage) {
		s.producer(waitForRoom, 1)()
		explore.Go(s.consume)
		err := s.offer(Normal, 2, Request{Ctx: context.Background(), MaxWait: time.Hour})
		explore.Assert(err == nil || errors.Is(err, ErrFull), "%v", err)
		s.producer(waitForRoom, 3, 4)() // on the recycled waiter
		s.finish()
	})
	exploreStage(t, "a backlog moves up", Weighted, 0, func(s *stage) {
		explore.Go(s.consume)
		s.producer(Request{Force: true}, 1, 2, 3, 4)()
		s.finish()
		s.checkOrder(1, 2, 3, 4)
	})
	exploreStage(t, "the oldest is dropped", Weighted, 0, func(s *stage) {
		s.producer(waitForRoom, 1)()
		explore.Go(s.consume)
		explore.Parallel(s.producer(Request{Evict: true}, 2), s.producer(Request{Evict: true}, 3))
		s.finish()
	})
	exploreStage(t, "a suspended task gives back its room", Weighted, 0, func(s *stage) {
		lane := s.queue.Lane(Normal)
		explore.Go(s.consume)
		explore.Parallel(s.producer(waitForRoom, 1, 2), func() { lane.Hold(+1, 0); lane.Hold(-1, 0) })
		s.finish()
	})
	exploreStage(t, "clear", Weighted, 0, func(s *stage) {
		s.producer(waitForRoom, 1)()
		explore.Go(s.consume)
		explore.Parallel(s.producer(waitForRoom, 2), func() { s.remove(s.queue.Clear()...) })
		s.finish()
	})
}

func TestExploreLimit(t *testing.T) {
	exploreStage(t, "a serial queue", Weighted, 1, func(s *stage) {
		s.producer(Request{Force: true}, 1)()
		explore.Go(s.consume)
		explore.Go(s.consume)
		s.producer(waitForRoom, 2)()
		s.finish()
		s.checkOrder(1, 2)
	})
	exploreStage(t, "the worker that finishes turns to other work", Weighted, 1, func(s *stage) {
		s.producer(waitForRoom, 1)()
		picker := s.set.NewPicker()
		first, _ := picker.Pop()
		explore.Go(s.consume)
		explore.Parallel(func() { s.run(first) }, s.producer(waitForRoom, 2))
		s.finish()
	})
}

func TestExplorePause(t *testing.T) {
	pause := func(s *stage) {
		explore.Go(s.consume)
		explore.Go(s.producer(waitForRoom, 1, 2))
		s.queue.SetPaused(true)
		waiting := s.queue.Len()
		explore.Quiesce()
		explore.Assert(s.queue.Len() >= min(waiting, 1), "a task started during the pause")
		s.queue.SetPaused(false)
		s.finish()
		explore.Assert(len(s.removed) == 2, "only %v started", s.removed)
	}
	exploreStage(t, "on a ring", Weighted, 0, pause)
	exploreStage(t, "without a ring", Weighted, 1, pause)

	exploreStage(t, "resume against submit", Weighted, 0, func(s *stage) {
		s.queue.SetPaused(true)
		explore.Go(s.consume)
		explore.Parallel(s.producer(waitForRoom, 1), func() { s.queue.SetPaused(false) })
		s.finish()
	})
}

func TestExploreClose(t *testing.T) {
	offer := func(s *stage, level, v int) func() {
		return func() {
			err := s.offer(level, v, waitForRoom)
			explore.Assert(err == nil || errors.Is(err, ErrClosed), "%v", err)
		}
	}
	exploreStage(t, "nothing is accepted after close", Weighted, 0, func(s *stage) {
		s.queue.Lane(Normal)
		explore.Parallel(offer(s, Normal, 1), offer(s, Normal, 2), offer(s, High, 3), func() {
			s.set.Close()
			s.remove(s.queue.Clear()...)
		})
		s.finish()
	})
	exploreStage(t, "seal against a consumer", Weighted, 0, func(s *stage) {
		s.producer(Request{Force: true}, 1, 2)()
		explore.Go(s.consume)
		explore.Parallel(offer(s, Normal, 3), func() { s.remove(s.set.Seal()...) })
		s.finish()
	})
}
