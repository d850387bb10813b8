package engine

// Dead work gives up its room before live work is refused or made to wait. See
// sweep.go in package admit for the protocol.

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// watchIfNeeded follows the push of j.
func watchIfNeeded(lane *admit.Lane[entry], j *job.Job) {
	if j.ContextCanEnd() && lane.Cancelable() {
		j.Watch(taskctx.Parent{})
	}
}

// reclaim ends the lane's tasks whose contexts have ended, and has the others end
// as soon as theirs do, at least until the caller has called StopWatch.
func (q *Queue) reclaim(lane *admit.Lane[entry], refusing bool) {
	if lane.StartWatch(refusing) {
		list.Each(q.collect(lane, (*job.Job).ContextCanEnd), func(j *job.Job) { watchIfNeeded(lane, j) })
		if lane.HasDead() {
			q.sweep(lane, nil)
		}
	}
}

// reclaimNow is reclaim for a caller that does not wait.
func (q *Queue) reclaimNow(lane *admit.Lane[entry]) {
	defer lane.StopWatch()
	q.reclaim(lane, true)
}

// collect returns the live jobs in lane that match. match is called under locks.
func (q *Queue) collect(lane *admit.Lane[entry], match func(*job.Job) bool) (jobs []*job.Job) {
	q.sweep(lane, func(e entry) bool {
		if e.job != nil && match(e.job) {
			jobs = append(jobs, e.job)
		}
		return false
	})
	return jobs
}
