package admit

// The budget for interruptions.
//
// A slot that always finished what it had begun would use the least memory, but a long job
// or an endless chain of children would starve everything else. So the slot is interrupted
// now and then, in one of two ways:
//
//   - A detour, between tasks, starts a task from outside, or the oldest child, in place of
//     the newest child.
//   - A loan, at the end of a time slice, starts other tasks in the middle of a long one.
//
// An interruption that is soon over costs nothing. One that begins a tree or a long task
// leaves unfinished work on top of the old, with its memory. One rule covers both ways: the
// next interruption is due after a millisecond, times four for each that is still unfinished,
// up to a limit. Nothing starves, because of the limit. Short tasks are hardly delayed,
// because they leave nothing unfinished. And a backlog of long ones starts a handful in its
// first second, where a fixed interval would start a thousand.
//
// Detours are counted for each deque, and loans for each class of tasks. A single count for
// the slot would make a short, urgent task wait out the delay that another class had earned.

import (
	"sync/atomic"
	"time"
)

const (
	// interruptEvery is two time slices.
	interruptEvery = time.Millisecond

	// These bring the wait for a detour to a second, and that for a loan to a quarter.
	maxOpenDetours = 5
	maxOpenLoans   = 4
)

// interruptAfter returns the wait for the next interruption while so many are unfinished.
func interruptAfter(open int) time.Duration { return interruptEvery << (2 * open) }

// detours are the budgets of one deque of children.
type detours struct{ shared, oldest detour }

// A source is where the next task comes from.
type source uint8

const (
	newestChild source = iota
	oldestChild
	sharedTask
)

// matter reports whether choose could do anything but return newestChild.
func (d *detours) matter(now time.Duration) bool {
	return d.shared.matters(now) || d.oldest.matters(now)
}

// choose says which task follows, for a deque that is not empty. Its height is the position
// of its new end, which tasks that leave at the old end do not change.
func (d *detours) choose(now time.Duration, height int, mayShare, hasShared bool) source {
	if mayShare && d.shared.goesOn(now, height) {
		if hasShared {
			return sharedTask
		}
		d.shared.end(now)
	}
	if d.oldest.goesOn(now, height) {
		return oldestChild
	}
	d.shared.fellTo(height - 1)
	d.oldest.fellTo(height - 1)
	return newestChild
}

// A detour is the budget for one kind of detour. A detour lasts for a time
// slice, or until one of its tasks submits children, which shows in the deque's height.
type detour struct {
	next   time.Duration // when the next begins, or when the present one began
	begun  bool
	count  int   // how many have begun
	height int   // of the deque, before the last task that it started
	open   []int // the heights from which the unfinished trees grow
}

func (t *detour) matters(now time.Duration) bool { return now >= t.next || len(t.open) > 0 }

// goesOn reports whether the next task is to be one of the detour's.
func (t *detour) goesOn(now time.Duration, height int) bool {
	switch {
	case now < t.next:
		return false
	case !t.begun:
		t.next, t.begun = now, true
		t.count++
	case height > t.height:
		if len(t.open) < maxOpenDetours {
			t.open = append(t.open, t.height)
		}
		fallthrough
	case now >= t.next+interruptEvery/2:
		t.end(now)
	}
	t.height = height
	return t.begun
}

func (t *detour) end(now time.Duration) { t.begun, t.next = false, now+interruptAfter(len(t.open)) }

// fellTo notes the trees that have finished, now that the deque has this height.
func (t *detour) fellTo(height int) {
	for last := len(t.open) - 1; last >= 0 && height <= t.open[last] && !t.begun; last-- {
		t.next -= interruptAfter(last+1) - interruptAfter(last)
		t.open = t.open[:last]
	}
}

// reset follows the emptying of the deque.
func (t *detour) reset(now time.Duration) {
	t.open = t.open[:0]
	t.end(now)
}

// A loanBudget is the budget of one lane or tenant for starting tasks on a lent slot. The
// unfinished loans are those of its last tasks in a row that used up a time slice, but no
// more than wait for their next slice on each slot. Only its own tasks count for that, or a
// class that is owed most of the time could not start the tasks to use it. Anyone touches
// it; a race costs a loan.
type loanBudget struct {
	streak atomic.Int32
	last   atomic.Int64 // when the streak last grew
}

// mayStart reports whether a task of b's class may start now. suspended counts the class's
// tasks that have lent their slots, which is too dear to do unless it matters.
func (p *Picker[T]) mayStart(b *loanBudget, suspended func() int64) bool {
	if p.Only != OnLoan {
		return true
	}
	open := min(int(b.streak.Load()), p.SlicedPerSlot)
	if open > 0 {
		slots := max(p.set.env.Slots(), 1)
		open = min(open, (int(suspended())+slots-1)/slots)
	}
	return open <= 0 || p.Now >= time.Duration(b.last.Load())+interruptAfter(open)
}

// started follows the pop of a task of b's class.
func (p *Picker[T]) started(b *loanBudget) {
	if p.Only == OnLoan {
		if p.onLoan != nil && p.onLoan.streak.Load() != 0 {
			p.onLoan.streak.Store(0)
		}
		p.onLoan = b
	}
}

// Overran says that the last task popped OnLoan has used up a time slice.
func (p *Picker[T]) Overran(now time.Duration) {
	if b := p.onLoan; b != nil {
		b.streak.Store(min(b.streak.Load()+1, maxOpenLoans))
		b.last.Store(int64(now))
		p.onLoan = nil
	}
}
