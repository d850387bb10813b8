package timerwheel_test

import (
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/timerwheel"
)

func TestSerialDriverKeepsOrderPastSlowCallbacksAndGoexit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, err := timerwheel.NewSerialDriver(0)
		require.NoError(t, err)
		defer d.Close()

		const n = 3000
		var order []int // unguarded, so that -race reports an overlap
		done := make(chan struct{})
		for i := range n {
			d.AfterFunc(time.Hour+time.Duration(i/1000)*time.Millisecond, func() {
				if i%500 == 0 {
					d.AfterFunc(0, func() {}) // starts another runner
					time.Sleep(5 * time.Millisecond)
				}
				if order = append(order, i); len(order) == n {
					close(done)
				}
				if i%700 == 0 {
					runtime.Goexit()
				}
			})
		}
		<-done
		require.True(t, slices.IsSorted(order))
	})
}
