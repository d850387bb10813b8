package job

// Turns: the tasks of package errgroup.
//
// Its members must behave as goroutines do, and so want none of what a task gets. Their
// panics end the program, they are never refused or canceled, and what they call counts as
// called from outside. A group keeps its members itself, and only queues a turn to run some.

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// Turns is a queue of nothing but turns, which is never paused, cleared or closed.
type Turns struct{ origin }

// NewTurns returns q, which is unbounded, as Turns.
func NewTurns(q *Queue) *Turns {
	ts := &Turns{origin{turns: true}}
	ts.init(q)
	return ts
}

// Push queues a turn, which a worker will take by calling take. It goes to the deque of w's
// slot if w is one of the runtime's workers, and else behind all other turns.
func (ts *Turns) Push(take func(), w *sched.Worker) {
	q, e := ts.queue, Entry{fn: take, origin: &ts.origin}
	lane := q.Lanes.Lane(admit.Normal)
	if w = w.RootIn(q.Runtime.Sched); w != nil {
		lane.PushLocal(w.Home(), &w.Children, e, admit.NewChild)
	} else if !lane.TryPush(e) {
		q.Stats.Accepted.Add(1)
		lane.Requeue(admit.Item[Entry]{Task: e})
	}
	q.Runtime.Sched.Notify()
}

// Take returns the turn that the calling worker has taken.
func (ts *Turns) Take() Turn {
	w := sched.Current()
	w.Children.Reset()
	return Turn{Worker: w, turns: ts}
}

// A Turn is one that a worker has taken. In the statistics each member is a task.
type Turn struct {
	Worker *sched.Worker

	turns   *Turns
	stream  sched.Stream
	members uint64
}

// BeginMember precedes each member. What the member queues then goes ahead of what the worker has queued so far.
func (t *Turn) BeginMember() {
	if t.members++; t.members > 1 {
		t.Worker.BeginAnother()
		return
	}
	t.Worker.SetLabels(t.turns.queue.Labels.Context)
	t.Worker.Begin(&t.turns.task)
	t.stream = t.Worker.Stream()
}

// GoesOn reports whether the worker may run another member.
func (t *Turn) GoesOn() bool { return t.stream.GoesOn(t.Worker) }

// End follows the last member, and precedes the waking of those who wait for it.
func (t *Turn) End() {
	t.Worker.EndTask()
	if stats := &t.turns.queue.Stats; prim.KeepsStats {
		if t.members > 1 {
			stats.Accepted.Add(t.members - 1)
		}
		stats.CompletedBy(t.Worker).Add(t.members)
	}
}
