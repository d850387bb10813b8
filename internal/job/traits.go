package job

// What a job shows of itself to the scheduler, to its future and to the engine.

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/internal/timeline"
)

// Of returns the job that t is, or nil.
func Of(t *sched.Task) *Job {
	if body, ok := t.Traits.(Body); ok {
		return body.job()
	}
	return nil
}

// QueueOf returns the queue that t came from, or nil if it is no task of a queue.
func QueueOf(t *sched.Task) *Queue {
	switch t := t.Traits.(type) {
	case *origin:
		return t.queue
	case Body:
		return t.job().Queue()
	default:
		return nil
	}
}

func (j *Job) job() *Job  { return j } //nolint:unused // Each Body has it by embedding.
func (j *Job) body() Body { return j.task.Traits.(Body) }

// Queue returns the queue that j was submitted to.
func (j *Job) Queue() *Queue { return j.epoch.queue }

// Task returns j as the scheduler knows it.
func (j *Job) Task() *sched.Task { return &j.task }

// Created returns when j was submitted, unless it is a member that nobody asks that of.
func (j *Job) Created() time.Duration { return j.created }

// Name returns the name among j's options, if any.
func (j *Job) Name() string {
	if j.extras == nil {
		return ""
	}
	return j.extras.name
}

// Level returns j's own priority: the one that it was submitted with, unless it is demoted.
func (j *Job) Level() int {
	if j.plan() != nil && j.plan().demoted.Load() {
		return max(int(j.level)-1, 0)
	}
	return int(j.level)
}

// Waiting reports whether j waits outside the lanes.
func (j *Job) Waiting() bool { return j.state.Load() == waiting }

// Running reports whether an attempt is under way.
func (j *Job) Running() bool { return j.state.Load() == running }

// HasEnded reports whether j has ended or was refused.
func (j *Job) HasEnded() bool { return j.state.Load() == ended }

// Waiters implements [future.Task].
func (j *Job) Waiters() *future.Waiters { return &j.Queue().Runtime.Waiters }

// Identity implements [future.Handle].
func (j *Job) Identity() (uint64, string, time.Time) {
	return j.ID(), j.Name(), j.Queue().Runtime.Clock.Time(j.created)
}

// Context implements [sched.Traits].
func (j *Job) Context() context.Context {
	if j.plan() != nil && j.plan().timed != nil {
		return j.plan().timed
	}
	return j.ctx.Load()
}

// Labels carries j's pprof labels.
func (j *Job) Labels() context.Context { return j.ctx.Load().Labels().Context }

// Caller implements [sched.Traits]. A Body that can run in place has its own.
func (*Job) Caller() *sched.Task { return nil }

// Inside implements [sched.Traits].
func (*Job) Inside() bool { return true }

// Account implements [sched.Traits].
func (j *Job) Account() *share.Account {
	level := int(j.served)
	if level == notServed {
		level = int(j.level)
	}
	if t := j.Tenant(); t != nil {
		return t.Account(level)
	}
	return j.Queue().Lanes.Lane(level).Account()
}

// Suspended implements [sched.Traits].
func (j *Job) Suspended(slot, delta int) {
	if t := j.Tenant(); t != nil {
		t.Suspend(int(j.level), delta)
	} else {
		j.Queue().Lanes.Lane(int(j.level)).Suspend(slot, delta)
	}
}

// Span implements [sched.Traits].
func (j *Job) Span() timeline.Span {
	return timeline.Span{Name: j.Name(), Queue: j.Queue().Name, ID: j.ID()}
}
