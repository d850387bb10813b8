package future

import (
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
)

// Awaited is work that a running task may wait for. What that task needs of it, it
// needs of all that the work waits for in turn. Each method appends that to next, if
// there is news for it, so that a chain of any length is walked in a loop.
type Awaited interface {
	// AddWaiter adds delta to the running tasks that wait. While there are any, no
	// pause holds the work up, and it is not shed.
	AddWaiter(delta int32, next []Awaited) []Awaited
	// Raise gives the work at least the given rank. by is the calling Worker, or nil.
	Raise(by *sched.Worker, rank int, next []Awaited) []Awaited
}

// AddWaiter is [Awaited.AddWaiter] for a and all that it waits for.
func AddWaiter(a Awaited, delta int32) {
	for next := a.AddWaiter(delta, nil); len(next) > 0; {
		last := len(next) - 1
		next = next[last].AddWaiter(delta, next[:last])
	}
}

// Raise is [Awaited.Raise] for a and all that it waits for.
func Raise(a Awaited, by *sched.Worker, rank int) {
	for next := a.Raise(by, rank, nil); len(next) > 0; {
		last := len(next) - 1
		next = next[last].Raise(by, rank, next[:last])
	}
}

// A Waiter is a running task whose own rank may be raised while it waits. It is told
// what it waits for before its rank is read. So a rank that is raised at the same
// time is passed on by one side or the other.
type Waiter interface {
	// Awaits says that a wait for n's Cell begins or ends. Meanwhile it may list n.
	Awaits(n *list.Node[*Cell], waiting bool)
}
