package engine

// Dead work gives up its room before live work is refused or made to wait. See
// sweep.go in package admit for the protocol.

import (
	"github.com/pilfer/pilfer/internal/admit"
)

// reclaim ends the lane's tasks whose contexts have ended, and has the others end
// as soon as theirs do, at least until the caller has called StopWatch.
func (q *Queue) reclaim(lane *admit.Lane[entry], refusing bool) {
	if lane.StartWatch(refusing) {
		if q.WatchAll(lane); lane.HasDead() {
			q.Sweep(lane, nil)
		}
	}
}

// reclaimNow is reclaim for a caller that does not wait.
func (q *Queue) reclaimNow(lane *admit.Lane[entry]) {
	defer lane.StopWatch()
	q.reclaim(lane, true)
}
