package goroutine

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValueIsFoundAtAnyDepth(t *testing.T) {
	var table Table[int]
	v := new(int)
	for frames := range 100 { // beyond the part of the stack that the portable Table searches
		table.With(v, func() {
			beneath(frames, func() { assert.Same(t, v, table.Get(), "%d frames", frames) })
		})
		beneath(frames, func() { assert.Nil(t, table.Get(), "%d frames", frames) })
	}
}

func TestInnermostWithOfEachTableWins(t *testing.T) {
	var table, other Table[int]
	outer, inner := new(int), new(int)
	table.With(outer, func() {
		assert.Nil(t, other.Get())
		table.With(inner, func() { assert.Same(t, inner, table.Get()) })
		table.With(nil, func() { assert.Nil(t, table.Get()) })
		assert.Panics(t, func() { table.With(inner, func() { panic("boom") }) })
		assert.Same(t, outer, table.Get())
	})
}

func TestEachGoroutineKeepsItsValueWhileTheTableGrows(t *testing.T) {
	const goroutines, readers = 1000, 4
	var table Table[int]
	var entered atomic.Int32
	var left sync.WaitGroup
	grown := make(chan struct{})
	for i := range goroutines {
		left.Go(func() {
			table.With(&i, func() {
				if entered.Add(1) == goroutines {
					close(grown)
				}
				for entered.Load() < goroutines && i%(goroutines/readers) == 0 && assert.Same(t, &i, table.Get()) {
					runtime.Gosched()
				}
				<-grown
				assert.Same(t, &i, table.Get())
				left.Go(func() { assert.Nil(t, table.Get(), "a goroutine started from inside") })
			})
		})
	}
	left.Wait()
}

// Go hands the descriptor of a goroutine that has ended to the next.
func TestLaterGoroutineInheritsNothing(t *testing.T) {
	const goroutines = 3000
	var table Table[int]
	ends := []func(){func() {}, runtime.Goexit, func() { panic("boom") }}
	for i := range goroutines {
		done := make(chan struct{})
		go func() {
			defer func() { _ = recover(); close(done) }()
			assert.Nil(t, table.Get())
			table.With(&i, ends[i%len(ends)])
		}()
		<-done
	}
	assert.Less(t, table.entries(), goroutines/3)
}
