package workloads

// notes says, for a group of workloads, what a reader needs to judge its tables.
// A note holds no measured figure, since nothing would keep that true.
var notes = map[string]string{
	"tasks": `Each runs with the default settings, beneath a context that can be canceled. No task says that it blocks.
Peak goroutines are counted at the leaves, in an untimed pass.`,

	"real": `The same unchanged packages are built twice, once with pilfer's errgroup in place of the one that they import.`,

	"fib": `Here and in the next three groups, every contestant but the serial and the tuned ones forks at every node,
with no cut-off. The tuned ones run serial code below a depth or a size that was searched for on this machine.`,

	"uts": `Unbalanced Tree Search. Most of a node's cost is one SHA-1, which the languages compute at different speeds.
Net time is what remains after taking off the serial search in the same language, shared evenly among the workers.`,

	"treehash": `The whole program is timed, from start to exit.`,

	"go": `pilfer, the channel pool and pond have a queue of 4,096. ants, conc and errgroup hold the producer until a
worker is free. gopool and plain goroutines have no bound. The time runs from the first submission to the end of the drain.`,

	"submit": `The channel pool and the goroutines return each result through a channel.`,

	"unrelated": `An operation should cost the same whatever else the runtime holds.`,

	"latency": `Under load, tasks arrive on a Poisson schedule. A producer that gets no CPU submits late, which flatters
the time from submission, so the figures "from due" count from the schedule instead.`,

	"quiet": `The CPU time includes the producer's own sleeping and waking.`,

	"flood": `Growth is the live heap and stacks at the end, less those after a fifth of the time. gopool's queue has no bound.`,

	"ring": `There are as many consumers as workers. The ring and xsync's queue do not wait, so a miss calls
runtime.Gosched and tries again.`,

	"lateness": `This is the time from a deadline to the start of the callback, or of a task of Immediate priority.
"Early" counts the timers that fired before their deadline, in the worst round.`,

	"graph": `pilfer's graph is built once, outside the timing. AfterAll and the goroutines build theirs as they run.`,

	"sort": `The distributions are modelled on those of the Problem Based Benchmark Suite. Rayon runs par_sort_unstable,
and oneTBB parallel_sort. Both compare, whereas Sort uses a radix sort for numbers.`,

	"curve": `Efficiency is the serial time over the time of all workers together, so on two workers a contestant breaks
even with serial code at 50%. Split and Reduce divide the range themselves; the pools get each task from one producer.`,

	"neighbour": `A client in another process sends 64 bytes over loopback, waits for the reply and pauses for 4 ms. The
time is that of the workers' job. Go looks at the sockets only when a P has nothing to run, or every 10 ms, so the remedy
in plain Go is a spare P: GOMAXPROCS one above the cores.`,

	"workers": `"And threads" raises GOMAXPROCS to the number of workers, so that the kernel shares out the cores.`,

	"simulation": `**These figures are simulated.** [Performance](performance.md#simulation) describes the model.`,

	"stats": `The build tag pilfer_nostats turns the statistics off. A scrape is a Gather of the Prometheus collector in
the same process, asked for every 10 ms.`,
}
