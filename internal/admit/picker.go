package admit

import (
	"math"
	"time"
)

// A Policy chooses among the priorities.
type Policy int

// The policies, which package runtime documents.
const (
	Weighted Policy = iota
	Strict
	RoundRobin
	Ageing
)

// turns is how many tasks each level may start in one round. Under Weighted,
// Immediate's turns are renewed whenever another level has had one: a flood of
// Immediate tasks leaves the rest 3%, and never waits behind more than one.
var turns = [Ageing + 1][Levels]int{
	Weighted:   {Low: 2, Normal: 3, High: 5, Immediate: 32},
	RoundRobin: {1, 1, 1, 1},
}

// A Picker chooses the next task for one slot: a level by the policy, then a
// queue by weight. Each slot keeps its own account, so choosing writes to
// nothing shared. A Picker is not safe for concurrent use.
type Picker[T any] struct {
	set    *Set[T]
	turns  [Levels]int // left in this round
	queues [Levels]rota
}

// A rota goes round the lanes of one level.
type rota struct {
	at   int // whose turn it is
	used int // tasks it has started in this turn
}

// NewPicker returns a Picker for s.
func (s *Set[T]) NewPicker() Picker[T] { return Picker[T]{set: s, turns: turns[s.policy]} }

// Pop removes and returns the task that should start next.
func (p *Picker[T]) Pop() (v T, ok bool) {
	if l := p.set.only.Load(); l != nil {
		return l.pop()
	}
	switch p.set.policy {
	case Strict:
		return p.popHighest()
	case Ageing:
		if level, _ := p.set.eldest(); level >= 0 {
			if v, ok = p.popLevel(level); ok {
				return v, true
			}
		}
		return p.popHighest()
	default:
		if v, ok = p.popInRound(); ok {
			return v, true
		}
		spent := p.set.policy == Weighted && p.turns[Immediate] == 0
		if p.turns = turns[p.set.policy]; spent { // the others' new round comes first
			p.turns[Immediate] = 0
			if v, ok = p.popInRound(); ok {
				return v, true
			}
			p.turns = turns[Weighted]
		}
		return p.popInRound()
	}
}

func (p *Picker[T]) popHighest() (v T, ok bool) {
	for level := Levels - 1; level >= 0 && !ok; level-- {
		v, ok = p.popLevel(level)
	}
	return v, ok
}

// popInRound pops from the highest level that has both a task and a turn left.
func (p *Picker[T]) popInRound() (v T, ok bool) {
	for level := Levels - 1; level >= 0; level-- {
		if p.turns[level] == 0 {
			continue
		}
		if v, ok = p.popLevel(level); ok {
			p.turns[level]--
			if level != Immediate && p.set.policy == Weighted {
				p.turns[Immediate] = turns[Weighted][Immediate]
			}
			break
		}
	}
	return v, ok
}

func (p *Picker[T]) popLevel(level int) (v T, ok bool) {
	lanes, r := *p.set.levels[level].Load(), &p.queues[level]
	for range lanes {
		l := lanes[r.at]
		v, ok = l.pop()
		if r.used++; !ok || r.used >= l.queue.weight {
			r.used = 0
			if r.at++; r.at == len(lanes) {
				r.at = 0
			}
		}
		if ok {
			break
		}
	}
	return v, ok
}

// eldest returns the level whose first task is oldest, or -1, when each level
// above Low counts as ageStep of waiting. It also returns that task's arrival,
// moved back by the same amount.
func (s *Set[T]) eldest() (level int, arrival time.Duration) {
	level, arrival = -1, math.MaxInt64
	for at := Levels - 1; at >= 0; at-- {
		for _, l := range *s.levels[at].Load() {
			if !l.ready() {
				continue
			}
			if t := time.Duration(l.oldest.Load()) - time.Duration(at)*s.ageStep; t < arrival {
				level, arrival = at, t
			}
		}
	}
	return level, arrival
}

// Share returns how much time the tasks that could start deserve, for each unit
// that a running task at the given level takes.
func (s *Set[T]) Share(level int) float64 {
	top := s.topLevel()
	switch {
	case top < 0:
		return 0
	case s.policy == Weighted || s.policy == RoundRobin:
		return float64(turns[s.policy][top]) / float64(turns[s.policy][level])
	case top > level:
		return math.Inf(1)
	case top == level:
		return 1
	case s.policy == Ageing:
		if _, arrival := s.eldest(); arrival <= s.env.Now()-time.Duration(level)*s.ageStep {
			return 1
		}
	}
	return 0
}
