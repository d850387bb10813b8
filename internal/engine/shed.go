package engine

// MaxDelay. A timer sheds a job although no worker is free. But timers run late while
// every P is busy, so a worker looks at the clock too before it starts the job.

import (
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/timerwheel"
)

// A delayLimit is a queued job's time to start. Anyone touches it.
type delayLimit struct {
	until atomic.Int64 // 0 unless the job is queued
	timer atomic.Pointer[timerwheel.Timer]
}

// limitDelay follows the queueing of r's job.
func (r *jobHost) limitDelay() {
	limit := r.cfg.MaxDelay
	if limit == 0 || r.job.FromInside() {
		return
	}
	r.delay.until.Store(int64(r.engine.clock.Now() + limit))
	if old := r.delay.timer.Swap(r.engine.shared.Timers.AfterFunc(limit, r.shedIfOverdue)); old != nil {
		old.Stop()
	}
	if !r.job.Queued() { // it has started already
		r.delay.stop()
	}
}

func (d *delayLimit) stop() {
	if d.until.Load() != 0 || d.timer.Load() != nil {
		d.until.Store(0)
		if timer := d.timer.Swap(nil); timer != nil {
			timer.Stop()
		}
	}
}

func (r *jobHost) shedIfOverdue() {
	if r.overdue() {
		r.job.Skip(job.ErrShed)
	}
}

// overdue reports whether r's job is to be shed. One that a task waits for never is.
func (r *jobHost) overdue() bool {
	until := time.Duration(r.delay.until.Load())
	return until != 0 && r.engine.clock.Now() >= until && r.job.Queued() && !r.job.Awaited() && r.pause.flushes.Load() == 0
}
