package sched

import (
	"reflect"
	"runtime"
	"runtime/debug"
)

// A Failure is how a function ended without returning.
type Failure struct {
	Value any    // the panic's value; nil for Goexit
	Stack []byte // where the panic began
}

// Capture describes the unwinding in progress. Call it from a deferred
// function, with what recover returned there.
func (w *Worker) Capture(recovered any) *Failure {
	if recovered == nil {
		return &Failure{}
	}
	f := w.Relayed()
	if h := w.host(); f == nil && h != nil { // Relay knows only the goroutine's own Worker
		f = h.Relayed()
	}
	if f != nil && reflect.DeepEqual(f.Value, recovered) { // == would panic on a slice or map
		return f
	}
	return &Failure{Value: recovered, Stack: debug.Stack()}
}

// Relay has Capture take the panic in progress for f.
func (w *Worker) Relay(f *Failure) { w.relayed = f }

// Relayed returns and forgets the panic that Repeat last raised, or nil.
func (w *Worker) Relayed() *Failure {
	f := w.relayed
	w.relayed = nil
	return f
}

// Repeat ends the caller as a stolen half ended, unless f is nil. The panic has
// the same value, so that a recover cannot tell whether the half was stolen;
// the original stack travels beside it, for Capture.
func (w *Worker) Repeat(f *Failure) {
	switch {
	case f == nil:
	case f.Value == nil:
		runtime.Goexit()
	default:
		w.Relay(f)
		panic(f.Value)
	}
}
