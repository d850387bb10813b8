package admit

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/taskctx"
)

// A countingSpace counts how often its line asks for the usage.
type countingSpace struct {
	line[int]
	now   usage
	holds bool // what is put in needs more than a worker
	looks int
}

func (s *countingSpace) lock()         { s.mu.Lock() }
func (s *countingSpace) unlock()       { s.serve(); s.line.unlock() }
func (s *countingSpace) hasRoom() bool { return s.now.taken < s.limit() }
func (s *countingSpace) usage() usage  { s.looks++; return s.now }
func (s *countingSpace) put(int)       { s.add(1) }

func (s *countingSpace) add(n int) {
	if s.now.taken += n; s.holds {
		s.now.held += n
	}
}

func TestServingCostsNoMoreForManyWaitersWithAnOrigin(t *testing.T) {
	const size, waiters = 4, 1000
	for name, c := range map[string]struct {
		holds   bool
		origins int
	}{"queued tasks hold the room": {false, waiters}, "the allowances are used up": {true, 2}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &countingSpace{holds: c.holds}
				s.space, s.size = s, size
				s.add(size)
				tasks := make([]taskctx.Context, c.origins)
				for i := range tasks {
					tasks[i].Init(taskctx.ParentOf(context.Background()), nil)
				}
				for i := range waiters {
					s.lock()
					s.join(i, owner{taskctx.OriginOf(&tasks[i%len(tasks)]), size})
					s.unlock()
				}
				for s.now.taken > 0 {
					s.lock()
					s.add(-1)
					s.unlock()
				}
				assert.Zero(t, s.waiters.Len())
				assert.Empty(t, s.stall.byOwner)
				assert.Less(t, s.looks, 30*waiters)
			})
		})
	}
}
