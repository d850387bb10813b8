//go:build (386 || amd64 || arm || arm64 || loong64 || mips || mipsle || mips64 || mips64le || ppc64 || ppc64le || riscv64 || s390x || wasm) && gc && !purego

package goroutine

import (
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

func (t *Table[T]) entries() int { return t.used }

func TestDescriptorSurvivesAMoveOfTheStackOrTheThread(t *testing.T) {
	before := descriptor()
	beneath(10_000, func() {
		runtime.GC()
		assert.Equal(t, before, descriptor())
	})
	other := make(chan unsafe.Pointer)
	go func() { other <- descriptor() }()
	assert.True(t, before != <-other)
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
