package job

import (
	"sync"
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// idsAtOnce is how many IDs are taken from the shared counter at a time. It is the
// longest interval between samples, for which a Worker's IDs also serve as positions.
const idsAtOnce = 1024

var lastID atomic.Uint64

// outsideIDs has a range for each P, for the submitters that have no Worker.
var outsideIDs = sync.Pool{New: func() any { return new(paddedIDs) }}

type paddedIDs struct {
	sched.IDs
	_ prim.Pad
}

// NextID returns an ID that nobody else gets. w is the calling Worker, or nil.
func NextID(w *sched.Worker) uint64 {
	if w != nil {
		return nextOf(&w.IDs)
	}
	ids := outsideIDs.Get().(*paddedIDs)
	id := nextOf(&ids.IDs)
	outsideIDs.Put(ids)
	return id
}

func nextOf(ids *sched.IDs) uint64 {
	if ids.Last == ids.End {
		ids.End = lastID.Add(idsAtOnce)
		ids.Last = ids.End - idsAtOnce
	}
	ids.Last++
	return ids.Last
}
