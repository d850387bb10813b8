package job

// MaxDelay. It runs from when a job is ready, whether that is then queued or stands in its
// key's line. A timer sheds the job although no worker is free. But timers run late while
// every P is busy, so a worker looks at the clock too before it starts the job.

// limitDelay starts the time of a job that is ready, unless it runs already. It requires the lock.
func (j *Job) limitDelay() {
	if p, q := j.plan(), j.Queue(); p.mayShed && p.shedTimer == nil {
		p.shedAt = saturatingAdd(q.Runtime.Clock.Now(), q.MaxDelay)
		p.shedTimer = q.Runtime.Timers.AfterFunc(q.MaxDelay, j.shedIfOverdue)
	}
}

func (j *Job) shedIfOverdue() {
	switch {
	case !j.overdue():
		j.lookAgain()
	case j.Periodic():
		j.skipRun(ErrShed)
	default:
		j.Stop(ErrShed, ifReady)
	}
}

// lookAgain sets the timer of a job that is late but awaited, since the wait may end before j
// starts. The interval is MaxDelay, or an eighth of j's lateness, so that a long wait costs few looks.
func (j *Job) lookAgain() {
	p, q := j.plan(), j.Queue()
	j.state.Lock()
	defer j.state.Unlock()
	if late := q.Runtime.Clock.Now() - p.shedAt; p.shedTimer != nil && late >= 0 {
		p.shedTimer.Stop()
		p.shedTimer = q.Runtime.Timers.AfterFunc(max(q.MaxDelay, late/8), j.shedIfOverdue)
	}
}

// overdue reports whether j is to be shed. It is not while a running task waits for it,
// or for somebody in its key's line, who might end with it.
func (j *Job) overdue() bool {
	p, q := j.plan(), j.Queue()
	j.state.Lock()
	late := p.shedTimer != nil && q.Runtime.Clock.Now() >= p.shedAt
	j.state.Unlock()
	return late && !j.node.Claim().Awaited() && !q.flushed.Node().Claim().Awaited() && (p.key == nil || !p.key.LineAwaited())
}

// countDiscard counts for j's tenant that j, or one of its runs, has been discarded with err.
func (j *Job) countDiscard(err error) {
	if t := j.Tenant(); t != nil && err == ErrShed { //nolint:errorlint // This very value.
		t.CountShed()
	}
}
