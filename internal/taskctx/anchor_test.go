//go:build !pilfer_explore

package taskctx

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/goroutine"
)

// Two requests share a lock only if they share an anchor, or its shard.
func TestGoroutinesUnderOneContextSeldomShareAnAnchor(t *testing.T) {
	if goroutine.Hash() == 0 {
		t.Skip("without the assembly, all goroutines share a shard")
	}
	const workers = 64
	server, cancel := context.WithCancel(context.Background())
	defer cancel()
	found, shards := make(chan *anchor), map[*anchorShard]bool{}
	var dones []<-chan struct{}
	for range workers {
		request := new(Context)
		request.Init(ParentOf(server), &Labels{context.Background()})
		go func() {
			found <- request.node().up.Load().anchor
			<-server.Done() // so that the next goroutine has another descriptor
		}()
		shards[(<-found).shard] = true
		dones = append(dones, request.Done())
	}
	assert.Greater(t, len(shards), workers/4)
	cancel()
	for _, done := range dones {
		<-done
	}
}
