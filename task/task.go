// Package task says what a task is: its identity, priority and options, the
// future that holds its result, and the ways in which it can end. It schedules
// nothing; package runtime does.
//
// An [Option] is passed to runtime.Submit, Compute, Then, Run or NewGroup. Options say
// when a task may start ([WithDelay], [After], [WithKey]), whose share of the workers it
// takes ([WithPriority], [WithTenant]), and how long and how often it is tried
// ([WithTimeout], [WithRetry], [WithPeriod]). Its [Future] gives the result, and [First]
// and [AsCompleted] wait for several.
package task

import "github.com/pilfer/pilfer/internal/spec"

// An ID tells a task from every other in the process. No task has ID 0.
type ID uint64

// A Priority says how urgent a task is. What that means for the order in which
// tasks start depends on the runtime's policy.
type Priority int

// The priorities, lowest first. Normal is the zero value.
const (
	Low Priority = iota - 1
	Normal
	High
	Immediate
)

var priorities = spec.NewEnum("priority", Low, "low", "normal", "high", "immediate")

// String returns the priority's name in lower case.
func (p Priority) String() string { return priorities.Name(p) }

// MarshalText returns the priority's name.
func (p Priority) MarshalText() ([]byte, error) { return priorities.Marshal(p) }

// UnmarshalText accepts a priority's name in any letter case.
func (p *Priority) UnmarshalText(text []byte) error { return priorities.Unmarshal(p, text) }

// An Outcome is how a task ended. Every accepted task has exactly one.
type Outcome int

const (
	// Pending is not an outcome: the task has not ended.
	Pending Outcome = iota
	// Completed means that the function returned nil, however late.
	Completed
	// Failed means that it returned an error, panicked or called Goexit.
	Failed
	// Canceled means that it was not started, or not again, or that it returned
	// its context's error after that context was canceled.
	Canceled
	// TimedOut means that it returned an error after its timeout.
	TimedOut
)

var outcomes = spec.NewEnum("outcome", Pending, "pending", "completed", "failed", "canceled", "timed out")

// String returns the outcome's name in lower case.
func (o Outcome) String() string { return outcomes.Name(o) }
