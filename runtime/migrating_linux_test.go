package runtime_test

import (
	"context"
	goruntime "runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
)

// Had the first task been a goroutine, its thread would have ended with it.
func TestMigratingThreadLeftLockedRunsOtherTasks(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	hold := occupy(t, rt, 1)
	var locked, next int
	submit(t, rt, func(context.Context) error {
		goruntime.LockOSThread()
		locked = syscall.Gettid()
		return nil
	})
	last := submit(t, rt, func(context.Context) error {
		goruntime.Gosched()
		next = syscall.Gettid()
		goruntime.UnlockOSThread()
		return nil
	})
	hold.open()
	assert.NoError(t, errOf(last))
	assert.Equal(t, locked, next)
}
