package job

// Turns: the tasks of package errgroup.
//
// Its members must behave as goroutines do, and so want none of what a task gets. Their
// panics end the program, they are never refused or canceled, and what they call counts as
// called from outside. A group keeps its members itself, and only queues a turn to run some.

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/build"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/wait"
)

// Turns is a queue of nothing but turns, which is never paused, cleared or closed. It is their [sched.Traits].
type Turns struct{ bareFuncs }

// NewTurns returns q, which is unbounded, as Turns.
func NewTurns(q *Queue) *Turns {
	ts := &Turns{bareFuncs{queue: q, lane: q.Lanes.Lane(admit.Normal)}}
	ts.task.Traits = ts
	return ts
}

// Inside implements [sched.Traits].
func (*Turns) Inside() bool { return false }

// Rank implements [sched.Traits].
func (*Turns) Rank() int { return admit.Normal }

// Node implements [future.Waiter]. A member lends no priority.
func (*Turns) Node() *wait.Node { return nil }

// A Turn is one group's entry in the queue. It belongs to the queue from Push until a worker
// has taken it, and then to that worker until it queues it again or lets another do so.
type Turn struct {
	origin origin
	turns  *Turns
	taker  TurnTaker
}

// A TurnTaker runs members.
type TurnTaker interface{ TakeTurn(TakenTurn) }

// Push queues t: in the deque of w's slot if w is one of the runtime's workers, and else behind all other turns.
func (ts *Turns) Push(t *Turn, taker TurnTaker, w *sched.Worker) {
	t.origin.turn, t.turns, t.taker = t, ts, taker
	q, e := ts.queue, Entry{origin: &t.origin}
	if w = w.RootIn(q.Runtime.Sched); w != nil {
		ts.lane.PushLocal(w.Home(), &w.Children, e, admit.NewChild)
	} else if !ts.lane.TryPush(e) {
		q.Stats.Accepted.Add(1)
		ts.lane.Requeue(admit.Item[Entry]{Task: e})
	}
	q.Runtime.Sched.Notify()
}

func (t *Turn) run(w *sched.Worker) {
	w.Children.Reset()
	t.taker.TakeTurn(TakenTurn{Worker: w, Turns: t.turns})
}

// A TakenTurn is a turn that a worker has taken. In the statistics each member is a task.
type TakenTurn struct {
	Worker *sched.Worker
	Turns  *Turns

	stream  sched.Stream
	members uint64
}

// BeginMember precedes each member. What the member queues then goes ahead of what the worker has queued so far.
func (t *TakenTurn) BeginMember() {
	if t.members++; t.members > 1 {
		t.Worker.BeginAnother()
		return
	}
	t.Worker.SetLabels(t.Turns.Labels())
	t.Worker.Begin(&t.Turns.task)
	t.stream = t.Worker.Stream()
}

// GoesOn reports whether the worker may run another member.
func (t *TakenTurn) GoesOn() bool { return t.stream.GoesOn(t.Worker) }

// End follows the last member, and precedes the waking of those who wait for it.
func (t *TakenTurn) End() {
	t.Worker.EndTask()
	if stats := &t.Turns.queue.Stats; build.Stats {
		if t.members > 1 {
			stats.Accepted.Add(t.members - 1)
		}
		stats.CompletedBy(t.Worker).Add(t.members)
	}
}
