// Package explore runs a small concurrent program, the model, under every
// interleaving of its synchronizing operations up to a bound on preemptions.
//
// A model is a function that builds its state afresh, starts threads with [Go]
// or [Parallel], and checks what it must with [Assert]. Threads are coroutines,
// of which one runs at a time. Under the build tag pilfer_explore each operation
// of package prim calls [Step] or [Block], and there the explorer chooses who
// goes next. Switching away from a thread that could have gone on is a
// preemption; all other choices are free. Schedules are tried in order of their
// preemptions, so a failure comes with the fewest that can cause it.
//
// A schedule fails if an assertion does, if a thread panics, if threads remain
// and none can run (deadlock), or if it does not end (livelock).
//
// # Equivalent schedules
//
// Each thread carries a hash of its history, and each [Object] that of its last
// writer. An access mixes the Object's hash into the thread's, so two schedules
// that differ only in the order of independent steps reach the same hashes. The
// search branches from such a state only once.
//
// # What a model must keep to
//
//   - It is deterministic, apart from the explorer's choices.
//   - Its threads block only through this package, and call [Yield] in any loop
//     that waits for another thread.
//   - What one thread's behaviour learns from another passes through an Object,
//     or is ordered by one. Plain memory is not watched: data races are the race
//     detector's business.
//
// Memory is sequentially consistent, as Go's atomics are.
package explore
