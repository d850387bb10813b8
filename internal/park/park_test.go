package park

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A ledger is a Holder that notes what happens, in order.
type ledger struct{ events []string }

func (l *ledger) Lend(wait func()) {
	l.events = append(l.events, "lend")
	wait()
	l.events = append(l.events, "take back")
}

// beneath calls fn under so many more stack frames.
func beneath(frames int, fn func()) {
	if frames == 0 {
		fn()
		return
	}
	beneath(frames-1, fn)
}

func TestHolderIsFoundAtAnyDepth(t *testing.T) {
	// The range takes the anchor out of the part of the stack that is searched.
	h := new(ledger)
	for frames := range 100 {
		Enter(h, func() {
			beneath(frames, func() {
				assert.True(t, Inside(), "%d frames", frames)
				assert.Same(t, h, Current(), "%d frames", frames)
			})
		})
		beneath(frames, func() {
			assert.False(t, Inside(), "%d frames", frames)
			assert.Nil(t, Current(), "%d frames", frames)
		})
	}
}

func TestShallowStackIsJudgedByItsAnchorAlone(t *testing.T) {
	holders.Lock() // a look-up would hang
	defer holders.Unlock()
	assert.Nil(t, Current())
	assert.False(t, Inside())
	anchor(func() { assert.True(t, Inside()) })
}

func TestEachGoroutineHasItsOwnHolder(t *testing.T) {
	const goroutines = 16
	var entered, left sync.WaitGroup
	entered.Add(goroutines)
	for range goroutines {
		left.Go(func() {
			h := new(ledger)
			Enter(h, func() {
				entered.Done()
				entered.Wait()
				assert.Same(t, h, Current())
				left.Go(func() { assert.Nil(t, Current(), "a goroutine started from inside") })
			})
		})
	}
	left.Wait()
}

func TestEnterForgetsItsGoroutineHoweverItEnds(t *testing.T) {
	var exited sync.WaitGroup
	exited.Go(func() { Enter(new(ledger), runtime.Goexit) })
	exited.Wait()
	assert.Panics(t, func() { Enter(new(ledger), func() { panic("boom") }) })
	Enter(new(ledger), func() {})
	assert.Empty(t, holders.byGoroutine)
}

func TestWaitLendsOnlyFromInside(t *testing.T) {
	h := new(ledger)
	wait := func() { h.events = append(h.events, "wait") }
	Wait(wait)
	Enter(h, func() { Wait(wait) })
	assert.Equal(t, []string{"wait", "lend", "wait", "take back"}, h.events)
}

func TestGoroutineIsTheNumberInTheTraceback(t *testing.T) {
	assert.True(t, strings.HasPrefix(string(debug.Stack()), fmt.Sprintf("goroutine %d ", Goroutine())))
}
