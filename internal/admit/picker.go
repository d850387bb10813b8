package admit

import (
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/share"
)

// A Policy chooses among the priorities.
type Policy int

// The policies, which package runtime documents.
const (
	Weighted Policy = iota
	Strict
	RoundRobin
	Ageing
	Fair
)

// turns is how many tasks each level may start in one round. Under Weighted,
// Immediate's turns are renewed whenever another level has had one: a flood of
// Immediate tasks leaves the rest 3%, and never waits behind more than one.
var turns = [Fair + 1][Levels]int{
	Weighted:   {Low: 2, Normal: 3, High: 5, Immediate: 32},
	RoundRobin: {1, 1, 1, 1},
	Fair:       {Low: 2, Normal: 3, High: 5, Immediate: 32}, // for resumers only
}

// A Choice says which tasks a Picker may return.
type Choice uint8

// The Choices.
const (
	Any      Choice = iota
	Children        // only those in the slot's own deques
	OnLoan          // those that may interrupt a running task: see interrupt.go
)

// A Picker chooses the next task for one slot: a level by the policy, then a
// queue by weight. Each slot counts its own turns, so choosing writes to nothing
// shared. A Picker is not safe for concurrent use, but a slot may have several.
type Picker[T any] struct {
	// The user sets these before Pop and Share.
	Only          Choice
	Now           time.Duration // on any scale that moves
	SlicedPerSlot int           // for OnLoan: the tasks that wait for a time slice, for each slot

	// From is set by Pop if it takes a task from a deque.
	From local.Siblings

	set       *Set[T]
	slot      int
	turns     [Levels]int // left in this round
	queues    [Levels]rotation
	laneRun   share.Run[*Lane[T]] // under Fair
	tenantRun share.Run[*tenantLane[T]]
	onLoan    *loanBudget // of the last task popped OnLoan, unless that has overrun
}

// A rotation goes round the lanes of one level.
type rotation struct {
	at   int // whose turn it is
	used int // tasks it has started in this turn

	// These find the turn again once lanes have come or gone.
	version uint64 // of the roster that at is an index in
	serial  uint64 // the turn is that of the first lane with at least this serial

	// Under Ageing.
	scanned int // whose age was read last
	oldest  int // the oldest of those that were read
}

// NewPicker returns a Picker for a slot of s.
func (s *Set[T]) NewPicker(slot int) Picker[T] {
	p := Picker[T]{set: s, slot: slot, turns: turns[s.policy]}
	// A Picker whose first task blocks may never take a second. So each begins at a later
	// point of the round than the last one, and no priority or queue is always last.
	if n := int(s.pickers.Add(1)&math.MaxInt32) - 1 - slot; n > 0 {
		p.skipTurns(n)
	}
	return p
}

func (p *Picker[T]) skipTurns(n int) {
	for level := range p.queues {
		if lanes := p.set.active.at(level); len(lanes) > 0 {
			at := n % len(lanes)
			p.queues[level] = rotation{at: at, serial: lanes[at].serial, scanned: at}
		}
	}
	round := 0
	for _, t := range p.turns[:Immediate] {
		round += t
	}
	if n%(turns[Weighted][Immediate]+1) == 0 {
		p.turns[Immediate] = 0
	}
	for level, left := High, n%max(round, 1); level >= Low; level-- {
		spent := min(left, p.turns[level])
		p.turns[level], left = p.turns[level]-spent, left-spent
	}
}

// Pop removes and returns the task that should start next.
func (p *Picker[T]) Pop() (v T, ok bool) {
	if l := p.set.active.only(); l != nil {
		switch {
		case p.Only != Any || l.tenanted.Load() > 0:
			return p.popLane(l)
		case l.ring == nil || l.reservedRoom.Load() > 0:
			return p.popDepthFirst(l)
		}
		if v, ok = l.ring.TryPop(); ok && l.mayRefill() { // popShared, less a call for each task
			l.refillIfLow()
		}
		return v, ok
	}
	switch p.set.policy {
	case Strict:
		return p.popHighest()
	case Fair:
		return p.popFair()
	case Ageing:
		if level, _ := p.oldestLevel(); level >= 0 {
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
	roster := p.set.active.roster.Load()
	lanes, r := roster.levels[level], &p.queues[level]
	if len(lanes) > 0 && r.version != roster.version {
		at, same := findLane(lanes, r.serial)
		if r.version, r.at = roster.version, at%len(lanes); !same {
			r.used = 0
		}
	}
	for range lanes {
		l := lanes[r.at]
		v, ok = p.popLane(l)
		r.serial = l.serial
		if r.used++; !ok || r.used >= l.queue.weight {
			r.used, r.serial = 0, l.serial+1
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

func (p *Picker[T]) popLane(l *Lane[T]) (T, bool) {
	if l.tenanted.Load() > 0 {
		return p.popTenant(l)
	}
	return p.popUntenanted(l)
}

func (p *Picker[T]) popUntenanted(l *Lane[T]) (v T, ok bool) {
	if p.mayStart(&l.loans, l.allSuspended) {
		if v, ok = p.popDepthFirst(l); ok {
			p.started(&l.loans)
		}
	}
	return v, ok
}

// Release gives back the room that the slot has reserved and does not use. It also ends
// the slot's runs, which would keep a closed queue alive.
func (p *Picker[T]) Release() {
	p.laneRun.End()
	p.tenantRun.End()
	for _, l := range p.set.active.all {
		if d := l.deque(p.slot); d != nil && d.reserved.Load() > 0 && d.idle() {
			l.line.mu.Lock()
			l.release(d)
			l.unlock()
		}
	}
}

// oldestLevel returns the level whose first task is oldest, or -1, when each level
// above Low counts as ageStep of waiting. It also returns that task's arrival,
// moved back by the same amount.
func (p *Picker[T]) oldestLevel() (level int, arrival time.Duration) {
	level, arrival = -1, never
	for at := Levels - 1; at >= 0; at-- {
		since := p.levelSince(at)
		if t := since - time.Duration(at)*p.set.ageStep; since != never && t < arrival {
			level, arrival = at, t
		}
	}
	return level, arrival
}

// levelSince returns when the oldest of a level's lanes began to wait, or never. A task must
// not pay for a look at each of a thousand. So this reads the next fewLanes of them, and the
// oldest that it has found before. That is exact for so few, and among more it comes upon
// a lane that is older within one round.
func (p *Picker[T]) levelSince(level int) time.Duration {
	lanes, r, since := p.set.active.at(level), &p.queues[level], never
	if len(lanes) > fewLanes {
		since = lanes[r.oldest%len(lanes)].readySince()
	}
	for range min(len(lanes), fewLanes) {
		if r.scanned++; r.scanned >= len(lanes) {
			r.scanned = 0
		}
		if t := lanes[r.scanned].readySince(); t < since {
			since, r.oldest = t, r.scanned
		}
	}
	return since
}

// never is later than any reading of the clock, yet leaves room for arithmetic.
const never time.Duration = math.MaxInt64 / 2

// readySince returns when l began to wait, or never if it is not ready. Children count from the
// last time that one of them started: by its oldest child, a tree would outrank all else to its end.
func (l *Lane[T]) readySince() time.Duration {
	if !l.ready() {
		return never
	}
	since := l.oldest.Load()
	if l.children() > 0 {
		since = min(since, l.childrenSince.Load())
	}
	return time.Duration(since)
}

// Share returns how much time the tasks that Pop could return deserve, for each
// unit that a running task takes. That has the given level, and account or nil.
// It asks only the first fewLanes at each level that may start a task, from the one whose turn it is.
func (p *Picker[T]) Share(level int, account *share.Account) (most float64) {
	if p.set.policy == Fair {
		if l, _ := p.set.nextFair(); l != nil {
			most, _ = p.shareOf(l, p.levelShare(l.level, level), account)
		}
		return most
	}
	for at := range Levels {
		lanes, asked := p.set.active.at(at), 0
		if len(lanes) == 0 {
			continue
		}
		byLevel := p.levelShare(at, level)
		for i := 0; i < len(lanes) && asked < fewLanes; i++ {
			if part, mayStart := p.shareOf(lanes[(p.queues[at].at+i)%len(lanes)], byLevel, account); mayStart {
				most, asked = max(most, part), asked+1
			}
		}
	}
	return most
}

// shareOf is Share for one lane. It is byLevel unless the lane's next task competes with account.
func (p *Picker[T]) shareOf(l *Lane[T], byLevel float64, account *share.Account) (part float64, mayStart bool) {
	if !l.ready() {
		return 0, false
	}
	contender, mayStart := p.contender(l)
	switch order := share.Compare(contender, account); {
	case !mayStart:
		return 0, false
	case order > 0:
		return 0, true
	case order < 0:
		return math.Inf(1), true
	default:
		return byLevel, true
	}
}

// levelShare is Share by the policy alone.
func (p *Picker[T]) levelShare(waiting, running int) float64 {
	switch s := p.set; {
	case s.policy != Strict && s.policy != Ageing:
		return float64(turns[s.policy][waiting]) / float64(turns[s.policy][running])
	case waiting > running:
		return math.Inf(1)
	case waiting == running:
		return 1
	case s.policy == Ageing:
		if _, arrival := p.oldestLevel(); arrival <= s.env.Now()-time.Duration(running)*s.ageStep {
			return 1
		}
	}
	return 0
}

// Odds returns how many turns the level high has for each of low's, among tasks
// that have started. Even under Strict those must not starve, as they may hold locks.
func (s *Set[T]) Odds(high, low int) int {
	if t := turns[s.policy]; t[low] != 0 {
		return (t[high] + t[low] - 1) / t[low]
	}
	return turns[Weighted][Immediate]
}
