package engine

// A task's own goroutines.
//
// They are outside, and wait for room like any producer. But if suspended tasks alone
// take up the room, those may be waiting for that very producer, and none would ever go
// on. So such a producer finds out which goroutine started it. If that is a worker in
// mid-task, the producer gets in by that worker's allowance: as many unfinished tasks as
// the queue's size. A worker's goroutine outlives its tasks, and may have started the
// producer for an earlier one; the allowance keeps that producer bounded too.

import (
	"sync"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// An startedByTaskError ends an admission that is to be tried again with an allowance.
type startedByTaskError struct{ worker *sched.Worker }

func (*startedByTaskError) Error() string { return "pilfer: the producer belongs to a task" }

type allowance struct {
	worker *sched.Worker // read-only
	room   admit.Bound
	users  int // guarded by owners.mu
}

type creators struct {
	mu         sync.Mutex // guards allowances; nothing is locked under it
	allowances map[*sched.Worker]*allowance

	lookMu      sync.Mutex // guards the next two
	byGoroutine map[uint64]uint64
	nextLook    time.Time
}

// lookFactor keeps the time for which Creators stops the world under 1%.
const lookFactor = 100

// find implements admit.Env.FindCreator.
func (o *creators) find(further bool) (final bool, err error) {
	if prim.Exploring {
		return true, nil
	}
	id, creators := goroutine.Creator(), map[uint64]uint64(nil)
	if further {
		creators, final = o.look(goroutine.ID())
	}
	for ; id != 0; id = creators[id] { // up through the goroutines that are still there
		if w := sched.InMidTask(id); w != nil {
			return true, &startedByTaskError{w}
		}
	}
	return final, nil
}

// look returns the creator of every goroutine, and whether the given one is
// among them. It is not if it is new, and the last look was too recent for another.
func (o *creators) look(id uint64) (map[uint64]uint64, bool) {
	o.lookMu.Lock()
	defer o.lookMu.Unlock()
	if _, known := o.byGoroutine[id]; !known && !time.Now().Before(o.nextLook) {
		began := time.Now()
		o.byGoroutine = goroutine.Creators()
		o.nextLook = time.Now().Add(lookFactor * time.Since(began))
	}
	_, known := o.byGoroutine[id]
	return o.byGoroutine, known
}

// useAllowance returns nil if err says that p belongs to a task, and that has room in
// its allowance for j. p may then force its way in. Otherwise it returns why not.
func (q *Queue) useAllowance(p *Producer, j *job.Job, err error) error {
	owned, ok := err.(*startedByTaskError) //nolint:errorlint // It is never wrapped.
	if !ok {
		return err
	}
	o := &q.engine.creators
	a, request := o.join(q, owned.worker), q.request(p, j.Options())
	if err := q.waited.acquire(&a.room, &request); err != nil {
		o.release(a, false)
		return err
	}
	r, special := j.Host().(*jobHost)
	if !special {
		r = &jobHost{epoch: j.Host().(*epoch), job: j}
		j.SetHost(r)
	}
	r.allowance, p.forced = a, true
	return nil
}

func (o *creators) join(q *Queue, w *sched.Worker) *allowance {
	o.mu.Lock()
	defer o.mu.Unlock()
	a := o.allowances[w]
	if a == nil {
		if o.allowances == nil {
			o.allowances = map[*sched.Worker]*allowance{}
		}
		a = &allowance{worker: w}
		a.room.Init(&q.engine.bounds, q.cfg.Size)
		o.allowances[w] = a
	}
	a.users++
	return a
}

func (o *creators) release(a *allowance, hasRoom bool) {
	if hasRoom {
		a.room.Release()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if a.users--; a.users == 0 {
		delete(o.allowances, a.worker)
	}
}
