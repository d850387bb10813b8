//go:build pilfer_explore

package sched

import (
	"slices"
	"time"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
)

// A rig is a Scheduler with the simplest Source, and a watch on what it runs.
type rig struct {
	s *Scheduler

	queue  explore.Object
	queued []func(*Worker)

	watch      explore.Object
	running    int // tasks that should be holding a slot
	maxRunning int
	unfinished int               // tasks
	suspended  int               // by what the tasks have been told
	joining    map[*Worker]*Task // the task whose join each Worker awaits
}

func (r *rig) NewFeed(int) Feed             { return r }
func (r *rig) Drained() bool                { return !r.Pending() }
func (r *rig) HasChildren() bool            { return r.Pending() } // any task may count as one
func (*rig) Odds(int, int) int              { return 1 }
func (*rig) Overran(time.Duration)          {}
func (*rig) Checkpoint(time.Duration, bool) {}

func (r *rig) Pending() bool {
	explore.Step("Pending")
	r.queue.Read()
	return len(r.queued) > 0
}

func (r *rig) Share(*Worker) float64 {
	if r.Pending() {
		return 1
	}
	return 0
}

func (r *rig) submit(fn func(*Worker)) {
	explore.Step("submit")
	r.queue.Write()
	r.queued = append(r.queued, fn)
	r.unfinished++
	r.s.Notify()
}

func (r *rig) RunNext(w *Worker, _ Choice) bool {
	if !r.Pending() {
		return false
	}
	r.queue.Write()
	fn := r.queued[0]
	r.queued = r.queued[1:]

	w.Begin(r.newTask())
	r.addRunning(+1)
	defer func() {
		r.addRunning(-1)
		r.unfinished--
	}()
	fn(w)
	return true
}

func (r *rig) addRunning(delta int) {
	r.watch.Write()
	r.running += delta
	explore.Assert(r.running <= r.maxRunning, "%d tasks run at once", r.running)
}

// pause calls fn, within which the task may be without a slot.
func (r *rig) pause(fn func()) {
	r.addRunning(-1)
	fn()
	r.addRunning(+1)
}

func (r *rig) block(w *Worker, call func()) { r.pause(func() { w.Block(call) }) }
func (r *rig) endSlice(w *Worker)           { r.pause(w.endSlice) }

// await is the skeleton of a future's Wait.
func (r *rig) await(w *Worker, res *result) {
	r.pause(func() { w.Wait(func() bool { return res.waiter.CompareAndSwap(nil, w) }) })
	explore.Assert(res.waiter.Load() == resolved, "a wait ended before its result had come")
}

// A result is what one task waits for, having told the Scheduler.
type result struct{ waiter prim.Pointer[Worker] }

var resolved = new(Worker)

// resolve is the last step of by's task, unless by is nil.
func (res *result) resolve(by *Worker) {
	if w := res.waiter.Swap(resolved); w != nil {
		w.Ready(by)
	}
}

// join is the skeleton of runtime.Join.
func (r *rig) join(w *Worker, a, b func(*Worker)) {
	task, started, ended := w.task, 0, 0
	f := &Frame{Body: half(func(thief *Worker) {
		awaited := r.joining[thief]
		explore.Assert(awaited == nil || awaited == task, "a joiner ran another task's half")
		started++
		defer func() { ended++ }()
		b(thief)
	})}
	w.CountFork()
	w.Offer(f)
	a(w)

	var failure *Failure
	switch {
	case w.Retract(f):
		f.Body.Run(w)
	case w.caller || r.joining[w] != nil:
		failure = w.Await(f)
	default:
		r.joining[w] = task
		r.pause(func() { failure = w.Await(f) })
		delete(r.joining, w)
	}
	explore.Assert(started == 1 && ended == 1, "a join returned with its half started %d times and ended %d", started, ended)
	w.Reraise(failure)
}

func (r *rig) checkAtRest() {
	s := r.s
	explore.Assert(r.unfinished == 0, "%d tasks are stuck, %d of them unstarted", r.unfinished, len(r.queued))
	spares := 0
	for _, p := range s.everyPosition {
		spares += len(p.slot.Load().spares)
	}
	explore.Assert(s.active == spares && r.suspended == 0, "%d Workers are active and %d suspended", s.active-spares, r.suspended)
	explore.Assert(s.resumers.n == 0 && s.resuming.Load() == 0, "a resumer is left")
	explore.Assert(len(slices.Collect(s.slotless.running)) == 0 && s.slotless.findSuspended(nil) == nil, "a Worker is left among the slotless")
	explore.Assert(s.idle.sets[0].free.Load() == 1<<s.Slots()-1, "the free slots are %b", s.idle.sets[0].free.Load())
	explore.Assert(s.replaced.n == 0 && !s.standby.runnable.Load(), "%d slots are replaced, or the standby is left", s.replaced.n)
	explore.Assert(s.idle.word.Load()&^wantsStandby == int64(s.Slots())*oneFree, "the idle state is %#x", s.idle.word.Load())
}

func (r *rig) close() {
	r.s.Close()
	prim.WaitEither(r.s.Done(), nil)
	explore.Assert(r.unfinished == 0, "stopped with %d tasks unfinished", r.unfinished)
}

// An event is something that a task blocks on without telling the Scheduler.
type event struct{ explore.Event }

func (e *event) setOn(*Worker)  { e.Set() }
func (e *event) waitOn(*Worker) { e.Wait() }

func nothing(*Worker) {}

type half func(*Worker)

func (h half) Run(w *Worker) { h(w) }

type modelTask struct {
	Traits
	r *rig
}

func (r *rig) newTask() *Task { return &Task{modelTask{NoTask, r}} }

func (modelTask) Inside() bool             { return true }
func (t modelTask) Suspended(_, delta int) { t.r.suspended += delta }
