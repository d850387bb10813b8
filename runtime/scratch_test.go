package runtime_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
)

func TestBorrowReturnsAValueAsItWasLeft(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	fjRun(t, rt, func(w *runtime.Worker) {
		first := runtime.Borrow[[]byte](w)
		assert.Nil(t, *first)
		*first = append(*first, "kept"...)
		assert.NotSame(t, first, runtime.Borrow[[]byte](w), "it is still on loan")

		runtime.Return(w, first)
		runtime.Return[[]byte](w, nil)
		again := runtime.Borrow[[]byte](w)
		assert.Same(t, first, again)
		assert.Equal(t, "kept", string(*again))
	})
}

func TestScratchKeepsTypesApart(t *testing.T) {
	type (
		metres  int
		seconds int
	)
	fjRun(t, newRuntime(t, runtime.Config{Workers: 1}), func(w *runtime.Worker) {
		runtime.Return(w, new(1))
		runtime.Return(w, new(metres(2)))
		runtime.Return(w, new(seconds(3)))
		runtime.Return(w, new("four"))
		for range 5 { // in an order that keeps the worker rearranging its types
			s, d, m, n := runtime.Borrow[string](w), runtime.Borrow[seconds](w), runtime.Borrow[metres](w), runtime.Borrow[int](w)
			assert.Equal(t, []any{1, metres(2), seconds(3), "four"}, []any{*n, *m, *d, *s})
			runtime.Return(w, s)
			runtime.Return(w, d)
			runtime.Return(w, m)
			runtime.Return(w, n)
		}
	})
}

func TestBorrowedValueIsExclusiveAcrossJoins(t *testing.T) {
	type pad struct{ owner int }
	fjEachHost(t, func(t *testing.T, host fjHost) {
		var shared, fresh atomic.Int64
		var visit func(w *runtime.Worker, node int) bool
		visit = func(w *runtime.Worker, node int) bool {
			p := runtime.Borrow[pad](w)
			defer runtime.Return(w, p)
			if p.owner == 0 {
				fresh.Add(1)
			}
			p.owner = node
			if node < 1<<12 {
				runtime.Split(w, visit, 2*node, 2*node+1)
			}
			if p.owner != node {
				shared.Add(1)
			}
			return true
		}
		host(func(w *runtime.Worker) { visit(w, 1) })
		assert.Zero(t, shared.Load())
		assert.Less(t, fresh.Load(), int64(1<<12), "most of the 8,191 loans reuse a value")
	})
}

func TestWorkerKeepsABoundedAmountOfScratch(t *testing.T) {
	fjRun(t, newRuntime(t, runtime.Config{Workers: 1}), func(w *runtime.Worker) {
		for range 10_000 {
			runtime.Return(w, new(true))
		}
		kept := 0
		for *runtime.Borrow[bool](w) {
			kept++
		}
		assert.Equal(t, 8192, kept)
	})
}
