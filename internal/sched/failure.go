package sched

import (
	"bytes"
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
	if f := w.Reraised(); f != nil && samePanic(f.Value, recovered) {
		return f
	}
	return &Failure{Value: recovered, Stack: debug.Stack()}
}

// samePanic reports whether two panics have the same value, as far as == can tell: of slices or maps it compares only
// the types. reflect.DeepEqual would go further, but adds 50 kB to every program.
func samePanic(a, b any) bool {
	return reflect.TypeOf(a) == reflect.TypeOf(b) && (!reflect.ValueOf(a).Comparable() || a == b)
}

// Reraised returns and forgets the Failure that Reraise last raised on w's
// goroutine, if that is still unwinding. A recovered panic has left the stack.
func (w *Worker) Reraised() *Failure {
	f := w.root.reraised
	w.root.reraised = nil
	if f == nil || !bytes.Contains(debug.Stack(), []byte("sched.(*Worker).Reraise(")) {
		return nil
	}
	return f
}

// Reraise ends the caller as a stolen half ended, unless f is nil. The panic has
// the same value, so that a recover cannot tell whether the half was stolen;
// the original stack travels beside it, for Capture.
func (w *Worker) Reraise(f *Failure) {
	switch {
	case f == nil:
	case f.Value == nil:
		runtime.Goexit()
	default:
		w.root.reraised = f
		panic(f.Value)
	}
}
