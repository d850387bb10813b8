// Package parallel provides loops, reductions, searches, sorts, functions by key
// and ordered streams. Most have no grain size to tune.
//
// Every function but [NewStage] takes the [runtime.Worker] of the calling task,
// and returns once all that it started has ended. Library code gets a Worker from
// [runtime.Do]. Callbacks run concurrently. Each receives the Worker that runs
// it and must use that one, not the outer one, to fork or to nest a loop.
//
// # Errors, cancellation and panics
//
// Functions with an error result stop at the first error, or when the task's
// context ends, and return the root cause. The others ignore cancellation:
// their results are always whole, unless one [FindAny] stops another. A panic
// in a callback stops the rest of the work, and is repeated in the caller once
// the callbacks under way have returned.
package parallel
