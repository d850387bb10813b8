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
	if relayed := w.Relayed(recovered); relayed != nil {
		return relayed
	}
	return &Failure{Value: recovered, Stack: debug.Stack()}
}

// Relayed returns the original Failure if recovered is what Repeat last raised,
// and otherwise nil.
func (w *Worker) Relayed(recovered any) *Failure {
	relayed := w.relayed
	w.relayed = nil
	if relayed != nil && reflect.DeepEqual(relayed.Value, recovered) { // == would panic on a slice or map
		return relayed
	}
	return nil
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
		w.relayed = f
		panic(f.Value)
	}
}
