//go:build (amd64 || arm64 || 386) && gc && !purego

package park

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (t *Table[T]) entries() int { return t.used }

func TestDescriptorSurvivesAMoveOfTheStackOrTheThread(t *testing.T) {
	before := descriptor()
	beneath(10_000, func() {
		runtime.GC()
		assert.Equal(t, before, descriptor())
	})
	other := make(chan uintptr)
	go func() { other <- descriptor() }()
	assert.NotEqual(t, before, <-other)
}

func TestKnownGoroutineNeitherLocksNorAllocates(t *testing.T) {
	var table Table[int]
	v := new(int)
	visit := func() { table.With(v, func() { table.Get() }) }
	visit()
	table.mu.Lock()
	defer table.mu.Unlock()
	assert.Zero(t, testing.AllocsPerRun(100, visit))
}
