package sched

import (
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/share"
)

// A position is one of the runtime's workers as its user counts them: a row of the
// statistics, and a CPU if Workers are pinned. It has one slot at a time.
type position struct {
	_ prim.Pad

	// Read-only.
	index int
	cpu   int       // -1 unless Workers are pinned
	sets  *slotSets // those that cover this position
	bit   uint64    // its bit in each of them

	slot prim.Pointer[slot] // written under Scheduler.mu

	// Guarded by Scheduler.mu.
	retired   bool          // a resize has taken it out of service, and nobody holds its slot
	shownBusy time.Duration // in the last snapshot

	unused prim.Pool // of slots that were replaced, and have been given back

	_     prim.Pad
	stats slotStats

	// Written by whoever takes or frees its slot.
	since time.Duration // when that last happened
	lead  time.Duration // its recent busy time less its idle time, from 0 to longestBurst
	// The low bit of busy is set while the position is held. The rest is the time for which it
	// has been held, less the time of taking while it is. Anyone reads it.
	busy atomic.Int64
}

// A slot is the right to run.
type slot struct {
	_ prim.Pad

	// Read-only.
	*position
	feed Feed

	// holder is where thieves find the deque of whoever has the slot, or nil while
	// nobody does, which includes the moments in which it is being freed or taken. Whoever
	// gives the slot away writes it.
	holder prim.Pointer[Worker]

	// replaced says that the position has another slot now: see replace.go. It is written
	// under Scheduler.mu, which also guards the two fields that say who was taken for blocked.
	replaced    prim.Bool
	blocked     *Worker
	blockedTask *Task

	_ prim.Pad

	// The holder's alone. While there is none, they belong to whoever has taken it from the
	// free ones, or else are guarded by Scheduler.mu.
	pacer
	spares       []*Worker // asleep, without a task, the warmest last
	turn         turn
	nextLoan     time.Duration // tasks that do not outrank the holder's get no loan before this
	burstEnd     time.Duration // see longestBurst
	tasks        int           // started since publishCounts
	wokeOutsider bool
	cold         bool // it has run at most one task since it was idle for long
	used         bool // it has run one since it was taken
	charging     bool // meter has an account
	showsForks   bool // see Worker.showForks

	alive         atomic.Int64         // the time of the holder's last checkpoint; anyone reads
	checkpointDue atomic.Bool          // checkpointAlarm sets it; the holder clears it
	lentBy        prim.Pointer[Worker] // see blocking.go
	meter         share.Meter

	_ prim.Pad
}

func (s *Scheduler) newPosition(index int) *position {
	p := &position{index: index, cpu: -1, sets: &s.idle.sets[index/64], bit: 1 << (index % 64), retired: true}
	if cpus := s.cfg.Pinning.cpus; len(cpus) > 0 {
		p.cpu = cpus[index%len(cpus)]
	}
	s.slotFor(p)
	return p
}

// slotFor gives p another slot, and returns that. It requires mu.
func (s *Scheduler) slotFor(p *position) (sl *slot) {
	if sl, _ = p.unused.Get().(*slot); sl == nil {
		sl = &slot{position: p, feed: s.cfg.Source.NewFeed(p.index)}
	}
	p.slot.Store(sl)
	return sl
}

// surplus reports whether a resize has taken sl's position out of service.
func (s *Scheduler) surplus(sl *slot) bool { return sl.index >= s.Slots() }

// outOfService reports whether sl's holder must give it up, and start nothing more on it.
func (s *Scheduler) outOfService(sl *slot) bool { return sl.replaced.Load() || s.surplus(sl) }

// beginUse and endUse record that a slot passes between having a holder and having none.
func (s *Scheduler) beginUse(sl *slot, now time.Duration) {
	sl.turn, sl.nextYield, sl.burstEnd, sl.used = turn{}, now+firstYield, 0, false
	sl.alive.Store(int64(now))
	if !s.fakeClock {
		// This reading serves as a checkpoint, so that the first task starts at once.
		sl.now, sl.stride = now, sl.stride/2
		sl.countdown = sl.stride
		if sl.checkpointDue.Load() {
			sl.checkpointDue.Store(false)
		}
	}
}

func (sl *slot) endUse() {
	if sl.holder.Load() != nil {
		sl.holder.Store(nil)
	}
	sl.showsForks = false
	sl.publishCounts()
}

// showAlive is the holder's sign of life. now is a reading of pace.
func (s *Scheduler) showAlive(sl *slot, now time.Duration) {
	if s.fakeClock {
		now = s.cfg.Clock.Now()
	}
	sl.alive.Store(int64(now))
}
