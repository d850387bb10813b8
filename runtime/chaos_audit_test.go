package runtime_test

// The chaos test's own books, and their comparison with the runtimes'.

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

type chaosRuntime struct {
	*runtime.Runtime
	main                  *chaosTarget
	queues                [4]atomic.Pointer[chaosTarget] // the meddler replaces the last
	hasTenants, hasAround bool
	replaces              bool // blocked workers, without a limit that a round could reach
	resizes               bool
	stopped               atomic.Bool // Shutdown has returned nil

	floodAccepted, floodRan atomic.Uint64 // in this round

	seen    stats.Snapshot // the meddler's last
	audited stats.Snapshot // at the end of the last round

	mu     sync.Mutex
	events map[task.ID]task.EventKind // each unended task's last; nil without an observer
	ends   uint64
}

func newChaosRuntime(t *testing.T, cfg runtime.Config, d dice) *chaosRuntime {
	// A Resize would turn the default into a cap.
	rt := &chaosRuntime{replaces: cfg.Workers == 0 || cfg.MaxWorkers == chaosManyWorkers, resizes: cfg.Workers > 0}
	cfg.OnPanic = func(e *task.PanicError) {
		if p, ok := e.Value.(*chaosProbe); assert.True(t, ok, "%v\n%s", e, e.Stack) {
			p.reports.Add(1)
		}
	}
	// The resident, with its default ring, keeps Go's fast path.
	if cfg.QueueSize > 0 && d.oneIn(3) {
		rt.events = map[task.ID]task.EventKind{}
		cfg.Observer = func(e task.Event) { rt.observe(t, e) }
	}
	rt.hasTenants = cfg.QueueSize > 0 && d.oneIn(2)
	if rt.hasAround = cfg.QueueSize > 0 && d.oneIn(4); rt.hasAround {
		cfg.Around = func(ctx context.Context, e task.Event, run func(context.Context) error) error {
			return run(context.WithValue(ctx, chaosEventKey{}, e))
		}
	}
	var err error
	rt.Runtime, err = runtime.New(cfg)
	require.NoError(t, err)
	rt.main = &chaosTarget{executor: rt.Runtime, owner: rt, name: "default", sheds: cfg.MaxDelay > 0}
	for i, limit := range []int{0, 1, d.IntN(4), 0} {
		rt.addQueue(t, d, i, fmt.Sprint("q", i), limit)
	}
	return rt
}

// chaosEventKey is how Around hands its event to the task.
type chaosEventKey struct{}

func (rt *chaosRuntime) observe(t *testing.T, e task.Event) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	last, known := rt.events[e.ID]
	assert.Equal(t, e.Kind != task.Submitted, known, "a task's first event is Submitted, and none follows Ended")
	if e.Kind == task.Retried {
		assert.Equal(t, task.Started, last, "the event before Retried")
	}
	if rt.events[e.ID] = e.Kind; e.Kind == task.Ended {
		delete(rt.events, e.ID)
		rt.ends++
	}
}

func (rt *chaosRuntime) checkCountersGrow(t *testing.T) {
	s := rt.Stats()
	assertGrown(t, rt.seen, s)
	rt.seen = s
}

// atRest waits until every task has ended. The queues are read one after
// another, so it takes two readings that agree to show that.
func (rt *chaosRuntime) atRest() stats.Snapshot {
	for last := rt.Stats(); ; {
		s := rt.Stats()
		if endedIn(last) == s.Submitted && s.Depth == 0 && s.Deferred == 0 {
			return s
		}
		last = s
		time.Sleep(50 * time.Microsecond)
	}
}

// A chaosKind says what a submitter learns of its task.
type chaosKind int

const (
	bare       chaosKind = iota // whether it was accepted
	withFuture                  // that, and its outcome
	anonymous                   // not even that: a member of a group, or a Run
)

// A chaosEnding is how an attempt ended.
type chaosEnding int32

const (
	notStarted chaosEnding = iota
	returnedNil
	returnedError
	panicked
	exited
)

// chaosTerms are what a task's options promise.
type chaosTerms struct {
	notBefore       time.Time
	after           []*chaosProbe
	tenant          string
	key             *chaosKey
	retries         int32
	timed, periodic bool
}

// A chaosProbe follows one submission.
type chaosProbe struct {
	t    *testing.T
	to   *chaosTarget
	kind chaosKind
	chaosTerms

	// Written by the submitter.
	refused           bool
	keyless           bool  // neither it nor what it depends on waits for a child with a key
	unsheddable       bool  // nor can ErrShed reach it as a cause
	entered, returned int64 // the round's ticks around its submission
	future            *task.Future[*chaosProbe]

	starts, reports, last atomic.Int32
	active, sealed        atomic.Bool
}

func (r *chaosRound) newProbe(to *chaosTarget, kind chaosKind) *chaosProbe {
	p := &chaosProbe{t: r.t, to: to, kind: kind}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.probes = append(r.probes, p)
	return p
}

func (p *chaosProbe) ended() chaosEnding { return chaosEnding(p.last.Load()) }

// begin checks that an attempt may start now. Call the result when it ends.
func (p *chaosProbe) begin() (end func()) {
	t := p.t
	assert.False(t, p.active.Swap(true), "attempts overlap")
	assert.False(t, p.sealed.Load(), "a task started after its end had been reported")
	assert.False(t, p.to.owner.stopped.Load(), "a task started after Shutdown")
	assert.False(t, p.to.gone.Load(), "a task started in a queue that was gone")
	assert.False(t, time.Now().Before(p.notBefore), "a task started early")
	for _, dep := range p.after {
		assert.Equal(t, task.Completed, dep.future.Outcome(), "a dependency of a task that starts")
	}
	if starts, last := p.starts.Add(1), p.ended(); p.periodic {
		assert.Less(t, last, panicked, "a crash was repeated")
	} else if starts > 1 {
		assert.Equal(t, returnedError, last, "the attempt before a retry")
		assert.LessOrEqual(t, starts, p.retries+1, "attempts")
	}
	if n := p.to.running.Add(1); p.to.limit > 0 {
		assert.LessOrEqual(t, n, p.to.limit, "tasks of a limited queue running at once")
	}
	if p.key != nil {
		assert.False(t, p.key.busy.Swap(true), "tasks with one key overlap")
		p.key.attempts.add(p)
	}
	return func() {
		if p.key != nil {
			p.key.busy.Store(false)
		}
		p.to.running.Add(-1)
		p.active.Store(false)
	}
}

// checkContext requires ctx to be the one from Around, if any, and to agree with itself.
func (p *chaosProbe) checkContext(ctx context.Context) {
	if p.to.owner.hasAround && p.kind != bare {
		e, _ := ctx.Value(chaosEventKey{}).(task.Event)
		assert.Equal(p.t, p.to.name, e.Queue, "the queue that Around was told")
		assert.EqualValues(p.t, p.starts.Load(), e.Attempt, "the attempt that Around was told")
		if p.tenant != "" {
			assert.Equal(p.t, p.tenant, e.Tenant, "the tenant that Around was told")
		}
	}
	if ctx.Err() != nil {
		assert.True(p.t, isDone(ctx.Done()), "a context has an error and is not done")
		assert.Error(p.t, context.Cause(ctx))
	}
}

func (p *chaosProbe) returning(err error) error {
	if err == nil {
		p.last.Store(int32(returnedNil))
	} else {
		p.last.Store(int32(returnedError))
	}
	return err
}

// seal notes that the runtime has said that the task is over.
func (p *chaosProbe) seal() {
	p.sealed.Store(true)
	assert.False(p.t, p.active.Load(), "a task's end was reported while it ran")
}

// outcomes returns those that the task may have had. Pending stands for a refusal.
func (p *chaosProbe) outcomes() []task.Outcome {
	switch last := p.ended(); {
	case p.refused:
		return []task.Outcome{task.Pending}
	case last == notStarted && p.kind == anonymous:
		return []task.Outcome{task.Pending, task.Canceled}
	case last == notStarted, last == returnedNil && p.periodic:
		return []task.Outcome{task.Canceled}
	case last >= panicked:
		return []task.Outcome{task.Failed}
	case last == returnedNil, p.kind == bare:
		return []task.Outcome{task.Completed}
	case p.timed:
		return []task.Outcome{task.Failed, task.Canceled, task.TimedOut}
	default:
		return []task.Outcome{task.Failed, task.Canceled}
	}
}

// check compares what the task did with what was said of it, and narrows down its outcomes.
func (p *chaosProbe) check() []task.Outcome {
	t, outcomes := p.t, p.outcomes()
	p.seal()
	if p.refused {
		assert.Zero(t, p.starts.Load(), "a refused task ran")
	}
	if p.ended() == panicked {
		assert.EqualValues(t, 1, p.reports.Load(), "calls of OnPanic")
	} else {
		assert.Zero(t, p.reports.Load(), "calls of OnPanic")
	}
	if p.future == nil {
		return outcomes
	}

	value, err := p.future.Wait(background)
	outcome := p.future.Outcome()
	assert.Contains(t, outcomes, outcome, "with error %v", err)
	if p.unsheddable {
		assert.NotErrorIs(t, err, task.ErrShed, "with a key: %v", p.key != nil)
	}
	switch {
	case outcome == task.Completed:
		assert.NoError(t, err)
		assert.Same(t, p, value)
	case outcome == task.TimedOut:
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	case outcome == task.Canceled && p.ended() == returnedError && errors.Is(err, errBoom):
		// It returned what was also the cause of its context's end.
	case outcome == task.Canceled:
		assert.True(t, errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded), "canceled with %v", err)
	case p.ended() == panicked:
		assert.ErrorAs(t, err, new(*task.PanicError))
	case p.ended() == exited:
		assert.ErrorIs(t, err, task.ErrGoexit)
	default:
		assert.Error(t, err)
	}
	return []task.Outcome{outcome}
}

// audit requires that the visitor has stopped and that the producers have returned.
func (r *chaosRound) audit() {
	for _, rt := range []*chaosRuntime{r.resident, r.visitor} {
		s, before := rt.atRest(), rt.audited
		var least, most [task.TimedOut + 1]uint64
		var panics uint64
		for _, p := range r.probes {
			if p.to.owner != rt {
				continue
			}
			outcomes := p.check()
			for _, o := range outcomes {
				most[o]++
			}
			if len(outcomes) == 1 {
				least[outcomes[0]]++
			}
			panics += uint64(p.reports.Load())
		}

		accepted, ran := rt.floodAccepted.Swap(0), rt.floodRan.Swap(0)
		assert.LessOrEqual(r.t, ran, accepted, "empty tasks run against accepted")
		for outcome, counted := range map[task.Outcome]uint64{
			task.Completed: s.Completed - before.Completed - ran,
			task.Canceled:  s.Canceled - before.Canceled - (accepted - ran),
			task.Failed:    s.Failed - before.Failed,
			task.TimedOut:  s.TimedOut - before.TimedOut,
		} {
			assert.GreaterOrEqual(r.t, counted, least[outcome], outcome)
			assert.LessOrEqual(r.t, counted, most[outcome], outcome)
		}
		assert.Equal(r.t, panics, s.Panicked-before.Panicked, "panics")
		assert.Zero(r.t, rt.Stats().PendingTimers, "timers at rest")
		if rt.events != nil {
			assert.Empty(r.t, rt.events, "tasks that the observer never saw end")
			assert.Equal(r.t, s.Submitted, rt.ends, "ends that the observer saw")
		}
		r.submitted += s.Submitted - before.Submitted
		rt.audited = s
	}
	for _, key := range r.keys {
		key.checkOrder(r.t)
	}
}
