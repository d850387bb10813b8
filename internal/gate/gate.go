// Package gate lets at most n pieces of work pass at a time. The rest stand in line, in
// order of arrival, where they hold no worker and take no room from work that could run.
//
// A group's limit is a [Gate], and so is each of a queue's [Keys], with a limit of 1.
//
// Passing a gate starts work, which may end other work, which leaves other gates. So no
// method here calls an [Owner]. It returns those that are to be told, and the caller
// passes them to [future.Tell] once it has released its locks.
package gate

import (
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/wait"
)

// A Gate is a number of places and the line for them. Its user guards it, and its
// Tickets, with a lock. Nobody stands in line while a place is free.
type Gate struct {
	limit  int // negative for any number
	passed int // may exceed the limit, if that was lowered
	line   future.Listeners
}

// A Ticket is one Owner's part in a Gate. The zero Ticket is neither in line nor inside.
type Ticket struct {
	link  list.Node[future.Listener] // in the line, and then among those to be told
	owner Owner
	state ticketState
	err   error // why it was turned away
}

type ticketState uint8

const (
	outside ticketState = iota
	inLine
	inside
)

// An Owner hears once how its stay in line has ended, unless it has left first.
type Owner interface {
	wait.Target // those behind it wait for it
	// Passed says that the Owner has a place, or with an error that it was turned away.
	// It is like [future.Listener.Resolved], and may come after the Owner has left.
	Passed(by *sched.Worker, err error) future.Listeners
}

// Resolved implements [future.Listener].
func (t *Ticket) Resolved(by *sched.Worker) future.Listeners { return t.owner.Passed(by, t.err) }

// InLine reports whether t stands in line.
func (t *Ticket) InLine() bool { return t.state == inLine }

// New returns a Gate without a limit, which so many have passed already.
func New(passed int) *Gate { return &Gate{limit: -1, passed: passed} }

// Limit returns the number of places, or a negative one if there is no limit.
func (g *Gate) Limit() int { return g.limit }

// HasLine reports whether anybody stands in line.
func (g *Gate) HasLine() bool { return g.line.Len() > 0 }

// HasPlace reports whether a place is free.
func (g *Gate) HasPlace() bool { return g.limit < 0 || g.passed < g.limit }

// Pass takes a place, free or not, for work that has no Ticket.
func (g *Gate) Pass() { g.passed++ }

// Enter takes a place and returns true, or puts t in line for o.
func (g *Gate) Enter(t *Ticket, o Owner) bool {
	t.link.Value, t.owner, t.err = t, o, nil
	if g.HasPlace() {
		g.passed++
		t.state = inside
		return true
	}
	t.state = inLine
	g.line.Push(&t.link)
	return false
}

// Leave gives back t's place, or takes it out of line, or does nothing, as the case may
// be. With nil it gives back a place that Pass or New has counted.
func (g *Gate) Leave(t *Ticket) (passed future.Listeners) {
	if t == nil || t.state == inside {
		g.passed--
	} else if t.state == inLine {
		g.line.Remove(&t.link)
	}
	if t != nil {
		t.state = outside
	}
	return g.SetLimit(g.limit)
}

// Withdraw takes t out of line if it is there, and reports whether it has a place. That
// place is then as one from Pass.
func (g *Gate) Withdraw(t *Ticket) (hasPlace bool) {
	if t.state == inLine {
		g.line.Remove(&t.link)
	}
	hasPlace, t.state = t.state == inside, outside
	return hasPlace
}

// SetLimit sets the number of places, and gives the free ones to the first in line.
func (g *Gate) SetLimit(n int) (passed future.Listeners) {
	for g.limit = n; g.line.Len() > 0 && g.HasPlace(); g.passed++ {
		link := g.line.Pop()
		link.Value.(*Ticket).state = inside
		passed.Push(link)
	}
	return passed
}

// TurnAway ends with err the stay of all who stand in line behind t, or of all if t is
// nil or has passed.
func (g *Gate) TurnAway(t *Ticket, err error) (refused future.Listeners) {
	for link := g.behind(t); link != nil; {
		behind, next := link.Value.(*Ticket), link.Next()
		g.line.Remove(link)
		behind.state, behind.err = outside, err
		refused.Push(link)
		link = next
	}
	return refused
}

// behind returns the first in line behind t, or of all if t is nil or has passed.
func (g *Gate) behind(t *Ticket) *list.Node[future.Listener] {
	switch {
	case t == nil || t.state == inside:
		return g.line.Front()
	case t.state == inLine:
		return t.link.Next()
	default:
		return nil
	}
}
