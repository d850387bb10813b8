package job

import (
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/sched"
)

// idsAtOnce is how many IDs a Worker takes from the shared counter at a time.
const idsAtOnce = 1024

var lastID atomic.Uint64

// ID returns j's ID. Few tasks are ever asked, so it is chosen only then.
func (j *Job) ID() uint64 {
	if j.id.Load() == 0 {
		j.id.CompareAndSwap(0, nextID(sched.Current()))
	}
	return j.id.Load()
}

// nextID returns an ID that nobody else gets. w is the calling Worker, or nil.
func nextID(w *sched.Worker) uint64 {
	if w == nil {
		return lastID.Add(1)
	}
	ids := &w.IDs
	if ids.Last == ids.End {
		ids.End = lastID.Add(idsAtOnce)
		ids.Last = ids.End - idsAtOnce
	}
	ids.Last++
	return ids.Last
}
