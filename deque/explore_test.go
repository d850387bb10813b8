//go:build pilfer_explore

package deque

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/pilfer/pilfer/internal/explore"
)

// A scene is one schedule's history.
type scene struct {
	clock   explore.Object // the order of calls and returns is part of the outcome
	now     int64
	history []porcupine.Operation
}

func (s *scene) tick() int64 {
	s.clock.Write()
	s.now++
	return s.now
}

// play runs the programs at once, and waits for them.
func (s *scene) play(programs ...[]call) {
	var threads []func()
	for client, program := range programs {
		threads = append(threads, func() {
			for _, call := range program {
				explore.Step("call")
				start := s.tick()
				output := call()
				s.history = append(s.history, porcupine.Operation{ClientId: client, Call: start, Output: output, Return: s.tick()})
			}
		})
	}
	explore.Parallel(threads...)
}

func (s *scene) check(initial state) {
	if !linearizable(initial, s.history) {
		explore.Failf("not linearizable:%s", describe(s.history))
	}
}

func do(calls ...call) []call { return calls }

func TestExploreDeque(t *testing.T) {
	for name, play := range map[string]func(*scene, dequeCalls){
		"last item": func(s *scene, d dequeCalls) {
			s.play(do(d.push('a'), d.push('b')))
			s.play(do(d.pop, d.pop), do(d.steal, d.steal), do(d.steal))
		},
		"slot reuse": func(s *scene, d dequeCalls) {
			s.play(do(d.push('a'), d.pop, d.push('b'), d.push('c'), d.pop), do(d.steal, d.steal))
		},
		"recycled items": func(s *scene, d dequeCalls) {
			a, b := d.push('a'), d.push('b')
			s.play(do(a, b, d.reclaim))
			s.play(do(b, d.reclaim, d.reclaim, a), do(d.steal, d.steal))
		},
		"growth": func(s *scene, d dequeCalls) {
			s.play(do(d.push('a'), d.push('b')))
			s.play(do(d.push('c'), d.push('d')), do(d.steal), do(d.steal))
		},
	} {
		t.Run(name, func(t *testing.T) {
			explore.Check(t, explore.Options{Preemptions: 3}, func() {
				s, d := new(scene), dequeCalls{nearWrap[byte](1)}
				play(s, d)
				s.play(do(d.pop, d.steal, d.pop, d.pop, d.pop))
				s.check(state{capacity: math.MaxInt})
			})
		})
	}
}

// A joiner relies on this: the item was in the deque when the condition held.
func TestExploreStealIf(t *testing.T) {
	explore.Check(t, explore.Options{Preemptions: 3}, func() {
		var (
			o             = nearWrap[string](1)
			shared        explore.Object
			finished      bool
			before, after = "before", "after"
		)
		explore.Parallel(func() {
			o.Push(&before)
			o.Pop()
			explore.Step("finish")
			shared.Write()
			finished = true
			o.Push(&after)
		}, func() {
			item := o.Thief().StealIf(func() bool {
				explore.Step("condition")
				shared.Read()
				return !finished
			})
			explore.Assert(item != &after, "stole an item pushed after the condition ended")
		})
	})
}

func TestExploreRing(t *testing.T) {
	for name, tt := range map[string]struct {
		capacity int
		play     func(*scene, ringCalls)
	}{
		"one cell": {1, func(s *scene, r ringCalls) {
			s.play(do(r.push('a'), r.push('b')), do(r.pop, r.push('c')), do(r.pop))
		}},
		"stalled producer": {2, func(s *scene, r ringCalls) {
			s.play(do(r.push('a')), do(r.push('b'), r.pop), do(r.pop))
		}},
		"stalled consumer": {2, func(s *scene, r ringCalls) {
			s.play(do(r.pushBatch("ab")))
			s.play(do(r.pop), do(r.pop, r.push('c')), do(r.push('d')))
		}},
		"batches": {3, func(s *scene, r ringCalls) {
			s.play(do(r.pushBatch("ab"), r.pop))
			s.play(do(r.pushBatch("cd")), do(r.popBatch, r.pushBatch("ef")), do(r.popBatch))
		}},
		"push gate": {2, func(s *scene, r ringCalls) {
			s.play(do(r.push('a')), do(r.pushBatch("bc")), do(r.shutPush, r.pop, r.forcePush('d'), r.openPush))
		}},
		"pop gate": {2, func(s *scene, r ringCalls) {
			s.play(do(r.pushBatch("ab")))
			s.play(do(r.pop), do(r.popBatch), do(r.shutPop, r.push('c'), r.forcePop, r.openPop))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			explore.Check(t, explore.Options{Preemptions: 3}, func() {
				s, r := new(scene), ringCalls{mustRing[byte](tt.capacity)}
				tt.play(s, r)
				s.play(do(r.popBatch, r.pop, r.pop))
				s.check(state{capacity: tt.capacity})
			})
		})
	}
}

func TestExploreQueue(t *testing.T) {
	pushTimeout := func(q queueCalls, v byte) call {
		return func() outcome { return sent(v, q.PushTimeout(v, time.Hour)) }
	}
	popTimeout := func(q queueCalls) call {
		return func() outcome {
			v, err := q.PopTimeout(time.Hour)
			return received([]byte{v}, err)
		}
	}
	for name, tt := range map[string]struct {
		unbounded bool
		play      func(*scene, queueCalls)
	}{
		"waiting producers": {false, func(s *scene, q queueCalls) {
			s.play(do(q.push('a'), q.push('b')), do(q.push('c')), do(q.pop, q.pop))
		}},
		"waiting consumers": {false, func(s *scene, q queueCalls) {
			s.play(do(q.pop), do(q.pop), do(q.push('a'), q.push('b'), q.push('c')))
		}},
		"close": {false, func(s *scene, q queueCalls) {
			s.play(do(q.push('a'), q.push('b')), do(q.pop, q.pop), do(q.close))
		}},
		"clear": {false, func(s *scene, q queueCalls) {
			s.play(do(q.push('a')))
			s.play(do(q.push('b')), do(q.clear), do(q.tryPop))
		}},
		"timeouts": {false, func(s *scene, q queueCalls) {
			s.play(do(pushTimeout(q, 'a'), pushTimeout(q, 'b')), do(popTimeout(q)))
		}},
		"spill": {true, func(s *scene, q queueCalls) {
			s.play(do(q.push('a'), q.push('b'), q.push('c')), do(q.tryPopBatch, q.pop), do(q.tryPush('d'), q.tryPop))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			explore.Check(t, explore.Options{Preemptions: 2, Timers: explore.Anytime}, func() {
				s, q := new(scene), queueCalls{smallQueue[byte](1, tt.unbounded), context.Background()}
				tt.play(s, q)
				s.play(do(q.tryPop, q.tryPop, q.tryPop))
				s.check(state{capacity: q.Cap()})
			})
		})
	}
}
