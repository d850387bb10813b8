package job

import (
	"cmp"
	"errors"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/gate"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
	"github.com/pilfer/pilfer/timerwheel"
)

// extras are a job's name, tenant and plan. A job with none of them pays one nil pointer for all.
type extras struct {
	// Set before the job is shared.
	name   string
	tenant *admit.Tenant[Entry] // or nil
	plan   *plan                // or nil

	tenantPlace admit.Place // while it waits: see leaveLine
}

// A plan is whatever a job does besides running once, now. Unless a field says otherwise, it
// belongs to the job's owner.
type plan struct {
	// Set before the job is shared.
	key             *gate.KeyTicket // or nil
	pass            *admit.Pass     // its producer's, if it has a key
	period, timeout time.Duration   // or 0
	mayShed         bool            // MaxDelay applies

	entering prim.Bool // it holds its key, but is not yet accepted; its producer writes it
	demoted  prim.Bool // the owner writes it, between attempts

	delay    time.Duration
	retry    *spec.Retry
	timed    *taskctx.Timed // the running attempt's context, under a timeout
	attempts int            // started, over all periods
	skipped  laneID         // runs that were dropped or shed, each of which counts as a move
	failures int            // failed attempts since the last success
	lastErr  error          // of the last of those
	firstDue time.Duration  // from which periods are counted
	timer    *timerwheel.Timer
	listed   *wait.Edge // to the job from its queue; nil until it is deferred, and so holds the runtime open until it ends

	// What it waits for. Guarded by the job's lock.
	prerequisites int // the timer and the dependencies still to come
	after         []dependency
	due           time.Duration // when the timer is; 0 without one
	needsKey      bool
	place         placeState

	// What it has while it waits. Guarded by the job's lock: see leaveLine.
	hasRoom   bool         // in Runtime.Room
	inLine    bool         // it is counted as waiting at a gate
	keyRoom   *admit.Bound // of its key's line, or nil
	shedAt    time.Duration
	shedTimer *timerwheel.Timer // nil unless MaxDelay is running
}

// A placeState is how a member stands with its group's limit.
type placeState uint8

const (
	placed placeState = iota // or it needs no place
	placeNeeded
	placeRequested
)

// Options returns the sum of opts, or nil if there are none. A job keeps nothing of it, and the
// function is small enough to be inlined, so it stays on a submitter's stack.
func Options(opts []task.Option) (s *spec.Spec, err error) {
	if len(opts) > 0 {
		s = new(spec.Spec)
		err = addUp(s, opts)
	}
	return
}

func addUp(s *spec.Spec, opts []task.Option) error {
	for _, o := range opts {
		if err := s.Apply(spec.Option(o)); err != nil {
			return err
		}
	}
	if s.Key != "" && s.Period != 0 {
		return errors.New("pilfer: task.WithKey: a periodic task would never give up its key")
	}
	return nil
}

// makeExtras returns the extras of a job that is not yet shared, making them if need be.
func (j *Job) makeExtras() *extras {
	if j.extras == nil {
		j.extras = new(extras)
	}
	return j.extras
}

// makePlan returns the plan of a job that is not yet shared, making one if need be.
func (j *Job) makePlan() *plan {
	if j.extras == nil {
		both := new(struct {
			extras
			plan
		})
		j.extras, both.extras.plan = &both.extras, &both.plan
	} else if j.extras.plan == nil {
		j.extras.plan = new(plan)
	}
	return j.extras.plan
}

// plan returns nil for a job that only runs once, now.
func (j *Job) plan() *plan {
	if j.extras == nil {
		return nil
	}
	return j.extras.plan
}

func (j *Job) applyOptions(opts *spec.Spec) {
	if opts.Priority != 0 {
		j.level += int8(opts.Priority)
		j.beginAs(queuedAt(laneID(j.level)))
	}
	if opts.Delay > 0 || !opts.Start.IsZero() || opts.Period != 0 || opts.Timeout != 0 || opts.Retry != nil || opts.After != nil || opts.Key != "" {
		j.fillPlan(opts)
	}
	if opts.Name != "" {
		j.makeExtras().name = opts.Name
	}
}

func (j *Job) fillPlan(opts *spec.Spec) {
	p := j.makePlan()
	p.delay, p.period, p.timeout, p.retry = opts.Delay, opts.Period, opts.Timeout, opts.Retry
	if !opts.Start.IsZero() {
		p.delay = time.Until(opts.Start)
	}
	if opts.Key != "" {
		p.key = j.Queue().Keys.Ticket(opts.Key, j)
	}
	for _, cell := range opts.After {
		if task.Outcome(cell.Outcome()) != task.Completed {
			if p.after == nil {
				p.after = make([]dependency, 0, len(opts.After))
			}
			p.after = append(p.after, dependency{job: j, cell: cell})
		}
	}
}

// SetTenant has j, which is not yet shared, run for t, and leave t when it ends.
func (j *Job) SetTenant(t *admit.Tenant[Entry]) { j.makeExtras().tenant = t }

// Tenant returns the argument of SetTenant, or nil.
func (j *Job) Tenant() *admit.Tenant[Entry] {
	if j.extras == nil {
		return nil
	}
	return j.extras.tenant
}

// TenantPlace returns where j keeps its place under its tenant's bounds.
func (j *Job) TenantPlace() *admit.Place { return &j.extras.tenantPlace }

// NeedPlace has the [Member] j, which is not yet shared, request a place before it is queued.
func (j *Job) NeedPlace() { j.makePlan().place = placeNeeded }

// HasKey reports whether j has a key.
func (j *Job) HasKey() bool { return j.plan() != nil && j.plan().key != nil }

// TakeKey gives j, which is being submitted, its key if that is free. If not, it gets
// room in the key's line, which j joins when it is deferred.
//
// The key is taken before any other room, so that producers who wait for that keep their order.
// If a running task then waits for one in line behind j, r.Pass, which TakeKey sets if need be, lets j in.
func (j *Job) TakeKey(r *admit.Request) error {
	p := j.plan()
	r.Pass = cmp.Or(r.Pass, &p.key.Pass)
	p.pass = r.Pass
	p.entering.Store(true)
	room := j.Queue().Keys.TryEnter(p.key)
	if room == nil {
		return nil
	}
	err := room.Acquire(r)
	if err == nil {
		p.keyRoom, p.needsKey = room, true
	}
	return err
}

// Defers reports whether j, which is not yet accepted, must wait before it is queued.
func (j *Job) Defers() bool {
	p := j.plan()
	return p != nil && (p.delay > 0 || len(p.after) > 0 || p.waits())
}

// Repeats reports whether j, which is not yet accepted, may be deferred after an attempt.
func (j *Job) Repeats() bool { return j.plan() != nil && (j.plan().retry != nil || j.Periodic()) }

// Periodic reports whether j has a period.
func (j *Job) Periodic() bool { return j.plan() != nil && j.plan().period != 0 }

// interrupted adds to a cancellation the error that was about to be retried.
func (p *plan) interrupted(err error) error {
	if p == nil || p.lastErr == nil {
		return err
	}
	return &interrupted{err, p.lastErr}
}

// releasePlan gives back the key of a job that has ended, and lets go of all
// that it kept alive. It returns those behind it in the key's line that are to be told: the
// next, or all of them if the runtime has discarded j, lest they run in its absence.
func (j *Job) releasePlan(discarded error) (told future.Listeners) {
	p := j.plan()
	if p.timer != nil {
		p.timer.Stop()
	}
	p.timer, p.retry, p.lastErr = nil, nil, nil
	if p.key != nil {
		told = p.key.Leave(discarded)
	}
	return told
}

// leaveTenant follows the end of j.
func (j *Job) leaveTenant() {
	if t := j.Tenant(); t != nil {
		t.Leave()
	}
}
