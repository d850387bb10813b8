// Package runtime is pilfer's public face: a work-stealing executor for CPU-bound
// work, and fork-join parallelism on the same workers.
//
// # Tasks
//
// A [Runtime] runs tasks on a fixed or elastic number of workers. A [Group] has
// errgroup's shape. [Runtime.Go] takes a bare function and allocates nothing.
// [Submit] returns a typed future and takes the options of package task: priority,
// tenant, key, delay, timeout, retries and dependencies. A [Queue] gives a kind of
// work its own bound, weight and limit. Where tasks differ in length, choose the
// policy [Fair], and have long ones fork or call [Yield].
//
// Queues are bounded, so a producer that outruns the workers waits or is refused.
// Tasks themselves never do: a task may submit tasks and wait for them, to any
// depth, on one worker with a full queue. While it waits in Future.Wait,
// [Group.Wait] or [Blocking], another task runs in its place. A worker starts its
// own tasks' children first, so a tree takes memory by its depth, not its size.
//
// # Fork-join
//
// [Runtime.Run] and [Compute] give a function a *[Worker], and so do [Do] and
// [DoContext], which need no Runtime. With it the function can [Split], [Join] or
// open a scope ([WithScope]), and idle workers steal the halves. A fork costs
// nanoseconds, so there is no grain size to tune. Packages parallel and graph build
// loops, sorts and dependency graphs on this.
//
// # The name
//
// A file that also needs the standard library's runtime imports one of the two
// under another name:
//
//	import pilfer "github.com/pilfer/pilfer/runtime"
package runtime
