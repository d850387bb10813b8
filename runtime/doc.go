// Package runtime runs tasks and fork-join jobs on a few work-stealing workers.
//
// # Tasks
//
// A [Runtime] runs tasks. [Default] returns one that needs no set-up, and [New] one with
// settings of your own. [Runtime.Go] takes a bare function and allocates nothing.
// [Submit] returns a typed future and takes the options of package task: priority,
// tenant, key, delay, timeout, retries and dependencies. A [Group] waits for several
// tasks and stops at the first error. A [Queue] gives a kind of work its own bound,
// weight and limit. To move a program that uses golang.org/x/sync/errgroup, see package
// runtime/errgroup.
//
// A task may do whatever a goroutine may. If it blocks, another worker takes over its
// core, unless [Config].Workers has been set as a cap.
//
// Queues are bounded, so a producer that outruns the workers waits or is refused. That
// holds only for submissions from outside, which means from any goroutine that is not
// running a task. A task may submit tasks and wait for them, to any depth, even on one
// worker with a full queue. A worker starts its own tasks' children first, so a tree
// takes memory by its depth, not its size.
//
// # Fork-join
//
// [Runtime.Run] and [Compute] give a function a *[Worker], and so do [Do] and
// [DoContext], which need no Runtime. With it the function can [Split], [Join] or
// open a scope ([WithScope]). Such a call is a fork, and its parts are its halves. The
// worker runs one half and offers the other, which an idle worker, a thief, may steal.
// A fork costs nanoseconds, so there is no grain size to tune. [WithLimit] bounds the
// goroutines of one call. Packages parallel and graph build loops, sorts and dependency
// graphs on this, and package workspan says how many cores a computation could use.
//
// # The name
//
// A file that also needs the standard library's runtime imports one of the two
// under another name:
//
//	import pilfer "github.com/pilfer/pilfer/runtime"
package runtime
