package workloads

// notes says, for a group of workloads, what a reader needs to judge its tables.
// A note holds no measured figure, since nothing would keep that true.
var notes = map[string]string{
	"tasks": `Each runs with the default settings, beneath a context that can be canceled, and passes each task's own
context on. Peak goroutines are counted at the leaves, in an untimed pass. In ` + "`secondcore`" + `, a call is on one
core if a body starts more than half a body late.`,

	"fib": `Almost nothing but forks. Here and in the next three groups, every contestant but the serial and the tuned
ones makes the same forks: it halves a node's children until one is left, with no cut-off. The tuned ones run serial
code below a depth or, for Skynet, a number of leaves. Split gets the same call for each fork as its rivals, and
decides by itself to run most of them in place. Join's one allocation is the caller's closure. The serial contestant
with those closures has no scheduler at all, so no Join on two workers can take less than half its time.`,

	"uts": `Unbalanced Tree Search. Most of a node's cost is one SHA-1, and the languages hash at different speeds: Go and
Java with their own code, Rust and C++ with OpenSSL's. So they are compared by net time, which is what remains after
taking off the serial search in the same language, shared evenly among the workers. No depth suits T3, which is deep and
narrow, so a second tuned contestant starts a goroutine whenever fewer than a limit are running.`,

	"treehash": `The whole program is timed, from start to exit.`,

	"go": `pilfer, the channel pool and pond have a queue of 4,096. ants, conc and errgroup have none, and hold the
producer until a worker is free. gopool's queue and plain goroutines have no bound. Producers share the cores with the
workers. The time runs from the first submission to the end of the drain. The answer comes from an untimed pass with
tasks that count.`,

	"submit": `The channel pool and the goroutines return each result through a channel.`,

	"unrelated": `Each idle queue has run one task. The delayed tasks are in another queue than the one that is cleared.`,

	"latency": `Under load, tasks arrive on a Poisson schedule. A producer that gets no CPU submits late, which flatters
the time from submission, so "p99 from due" counts from the schedule instead. It includes the rounding of Go's sleeps.`,

	"quiet": `The CPU time includes the producer's own sleeping and waking.`,

	"flood": `Growth is the live heap and stacks at the end, less those after a fifth of the time. gopool shows what a
queue without a bound does.`,

	"ring": `There are as many consumers as workers. The ring and xsync's queue do not wait, so a miss calls
runtime.Gosched and tries again.`,

	"lateness": `The time from the deadline to the start of the callback. For WithDelay it is to the start of a task of
Immediate priority, which is later than the moment it became ready. "Early" is the number of timers that fired before
their deadline, in the worst round.`,

	"graph": `pilfer's graph is built once, outside the timing. AfterAll and the goroutines build theirs as they run.`,

	"sort": `The distributions are modelled on those of the Problem Based Benchmark Suite. A result must be in order and
hold the input's elements, and equal pairs must keep their order in a stable sort. Rayon runs par_sort_unstable, and
oneTBB parallel_sort. Both compare, whereas Sort uses a radix sort for numbers.`,

	"loops": `For pays an atomic operation for each item, which is what keeps every unstarted item within reach of idle
workers. ForRange pays one for each range.`,

	"curve": `Efficiency is the serial time over the time of all workers together, so on two workers a contestant breaks
even with serial code at 50%. The sizes are the measured serial times. Split and Reduce divide the range themselves;
the pools get each task from one producer, as a closure made beforehand.`,

	"neighbour": `An echo server on loopback shares a process with workers that are all busy. Its client, in another
process, sends 64 bytes, waits for the reply and pauses for 4 ms. The time is that of the workers' job, and so shows
what serving the neighbour costs. Go looks at the sockets only when a thread has nothing to run, or every 10 ms, so
calling Gosched between pieces of about 100 µs shortens only the wait that follows that look.`,

	"workers": `"And threads" raises GOMAXPROCS to the number of workers, so that the kernel shares out the cores and
may stop a worker at any instruction.`,

	"simulation": `**These figures are simulated.** [Performance](performance.md#simulation) describes the model.`,

	"stats": `The build tag pilfer_nostats turns the statistics off, so that their cost can be measured. A scrape is a
Gather of the Prometheus collector, in the same process, every 10 ms. A busy process may deliver fewer, so the tables
give the rate that was reached.`,
}
