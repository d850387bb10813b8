// Package share divides workers' time among classes of tasks by weight.
//
// Each class has a virtual time: the time that it has used, over its weight. The
// class with the lowest goes next. One that has had no work is lifted to the level
// of the busy ones when work comes, so that it cannot save up.
//
// A class whose next task arrives while its last is still running has not been without
// work. That is so for tasks that stand in line for a key or a limit, or that form a chain.
// Such a class keeps the lead that it was owed when its queue ran empty, but gains no more.
//
// Virtual times only choose among tasks that may all run, so they are hidden from the explorer.
// It sees what the protocols of package admit rest on: whether a class is busy, and its time.
package share

import (
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// An Account is the time of one class. Anyone may call its methods.
type Account struct {
	// Watcher, unless nil, is told after each charge. It is set before the Account is shared.
	Watcher interface{ Charged() }

	// Read-only after Init.
	parent *Account // is charged as well; may be nil
	pool   *poolClock

	busy    prim.Bool    // it has work in its Pool
	running atomic.Int32 // the Meters that charge it
	weight  atomic.Int64
	used    prim.Int64
	virtual atomic.Int64
}

// SetWeight sets the weight of what is charged from now on.
func (a *Account) SetWeight(weight int) {
	if a.Weight() != weight {
		a.weight.Store(int64(weight))
	}
}

// Weight returns the argument of the last SetWeight.
func (a *Account) Weight() int { return int(a.weight.Load()) }

// Parent returns the account that is charged with a, or nil.
func (a *Account) Parent() *Account { return a.parent }

// Busy reports whether a's class has work in its Pool.
func (a *Account) Busy() bool { return a.busy.Load() }

func (a *Account) addRunning(delta int32) {
	for ; a != nil; a = a.parent {
		a.running.Add(delta)
	}
}

// Used returns the time that has been charged.
func (a *Account) Used() time.Duration { return time.Duration(a.used.Load()) }

func (a *Account) charge(d time.Duration) {
	for ; a != nil; a = a.parent {
		a.used.Add(int64(d))
		weight := a.weight.Load()
		if virtual := a.virtual.Add((int64(d) + weight - 1) / weight); !a.busy.Load() {
			a.pool.latest.Store(virtual)
			a.pool.virtual.Add(int64(d) / (a.pool.weights.Load() + weight))
		}
		if a.Watcher != nil {
			a.Watcher.Charged()
		}
	}
}

// Owe counts d against a's share among its peers, as time that it has kept from them
// without using it.
func (a *Account) Owe(d time.Duration) { a.virtual.Add(int64(d) / a.weight.Load()) }

// Compare returns a negative number if a should go before b, a positive one if b
// should, and 0 if they are one class or do not compete. Either may be nil.
func Compare(a, b *Account) int64 {
	if a == nil || b == nil || a == b {
		return 0
	}
	if a.pool == b.pool {
		return (a.virtual.Load() - b.virtual.Load()) | 1
	}
	return Compare(a.parent, b.parent)
}

// A Meter charges the time of one slot to whatever runs on it. Anyone may call its methods.
type Meter struct {
	mu      prim.Mutex // guards all below; only a Watcher locks anything under it
	account *Account
	since   time.Duration
}

// leastCharge is about what starting a task costs. It keeps weights in force where
// the clock is coarse or stands still.
const leastCharge = 100 * time.Nanosecond

// Switch charges the time up to now, and from then on charges a, unless that is nil.
func (m *Meter) Switch(a *Account, now time.Duration) {
	m.mu.Lock()
	m.account.charge(max(now-m.since, leastCharge))
	m.account.addRunning(-1)
	a.addRunning(+1)
	m.account, m.since = a, max(now, m.since)
	m.mu.Unlock()
}

// ChargeUpTo charges the time up to now.
func (m *Meter) ChargeUpTo(now time.Duration) {
	m.mu.Lock()
	if now > m.since {
		m.account.charge(now - m.since)
		m.since = now
	}
	m.mu.Unlock()
}
