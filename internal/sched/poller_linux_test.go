//go:build !pilfer_explore

package sched_test

import (
	"os"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/sched/schedtest"
)

// assertClosesPoller opens the eventfd once all is at rest, and checks that step
// leads to its being closed. It requires a bubble, in which no Worker opens another.
func assertClosesPoller(t *testing.T, step func()) {
	t.Helper()
	synctest.Wait()
	file, err := sched.OpenPoller()
	require.NoError(t, err)
	step()
	synctest.Wait()
	_, err = file.Stat()
	assert.ErrorIs(t, err, os.ErrClosed)
}

func TestEventfdIsClosedHoweverTheLastSlotComesFree(t *testing.T) {
	for name, leave := range map[string]func(b *schedtest.Bench, w *sched.Worker, end <-chan struct{}){
		"its task ends":          func(*schedtest.Bench, *sched.Worker, <-chan struct{}) {},
		"its task waits":         func(_ *schedtest.Bench, w *sched.Worker, end <-chan struct{}) { await(w, end) },
		"the standby frees it":   func(_ *schedtest.Bench, w *sched.Worker, end <-chan struct{}) { w.Block(func() { <-end }) },
		"its task ends in Close": func(b *schedtest.Bench, _ *sched.Worker, _ <-chan struct{}) { b.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := schedtest.New(t, sched.Config{Slots: 1})
				begin, end := make(chan struct{}), make(chan struct{})
				defer close(end)
				b.Start(func(w *sched.Worker) { <-begin; leave(b, w, end) })
				assertClosesPoller(t, func() { close(begin) })
			})
		})
	}
}

// Close takes the free slots for a moment. A Worker that goes idle just then finds the
// Scheduler busy and leaves the eventfd open, which is the state that this test sets up.
func TestEventfdIsClosedWhenCloseFreesTheSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 2})
		run(b, func(*sched.Worker) {})
		assertClosesPoller(t, b.Close)
	})
}
