// Natsworker counts primes on as many machines as join in. NATS JetStream spreads
// the jobs over processes, and in each a runtime spreads them over the cores.
//
// Usage:
//
//	natsworker [flags] N       count the primes below N, on an embedded server
//	natsworker -server URL     help, until Ctrl-C
//
// The part to copy is worker.go. A process pulls a job only when it has room for
// one, and acknowledges it only once the result is stored. So a fast process takes
// more jobs than a slow one, and the jobs of one that dies go to the others.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	pilfer "github.com/pilfer/pilfer/runtime"
)

const usage = `Usage: natsworker [flags] [N]

Works on jobs from NATS JetStream. Given N, such as 1e10, it also submits the jobs
that count the primes below N, prints the count and exits; otherwise it works
until Ctrl-C. Without -server it embeds a server on loopback, and logs the URL at
which other processes can join.

`

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130 // as shells report SIGINT

	maxJobs = 100_000
)

type options struct {
	server  string
	workers int
	ackWait time.Duration
	jobs    int
	below   int64 // or 0, to submit nothing
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C does not wait.
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run is the command, and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	opts, err := parseArgs(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return exitUsage
	}

	switch err := natsworker(ctx, opts, stdout, slog.New(slog.NewTextHandler(stderr, nil))); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "natsworker: interrupted")
		return exitInterrupted
	default:
		fmt.Fprintln(stderr, "natsworker:", err)
		return exitFailure
	}
}

// parseArgs has explained on stderr any error that it returns.
func parseArgs(args []string, stderr io.Writer) (opts options, err error) {
	flags := flag.NewFlagSet("natsworker", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&opts.server, "server", "", "use the NATS server at `URL`, which must have JetStream")
	flags.IntVar(&opts.workers, "workers", 0, "this process's `number` of workers (default GOMAXPROCS)")
	flags.IntVar(&opts.jobs, "jobs", 100, "divide the count into this `number` of jobs")
	flags.DurationVar(&opts.ackWait, "ack-wait", 10*time.Second,
		"a silent process loses its jobs after this `time`; the first process on a server sets it")
	flags.Usage = func() {
		fmt.Fprint(stderr, usage)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return opts, err
	}

	switch {
	case opts.jobs < 1 || opts.jobs > maxJobs:
		err = fmt.Errorf("-jobs must be from 1 to %d, not %d", maxJobs, opts.jobs)
	case opts.ackWait < minAckWait:
		err = fmt.Errorf("-ack-wait must be at least %v, not %v", minAckWait, opts.ackWait)
	case flags.NArg() > 1:
		err = fmt.Errorf("want at most one number, after the flags; got %q", flags.Args())
	case flags.NArg() == 1:
		opts.below, err = parseBound(flags.Arg(0))
	}
	if err != nil {
		fmt.Fprintln(stderr, "natsworker:", err)
		flags.Usage()
	}
	return opts, err
}

func parseBound(text string) (int64, error) {
	n, err := strconv.ParseFloat(text, 64) // exact far beyond maxBound
	if err != nil || n < 1 || n > maxBound || n != float64(int64(n)) {
		return 0, fmt.Errorf("want a whole number from 1 to %g, not %q", float64(maxBound), text)
	}
	return int64(n), nil
}

func natsworker(ctx context.Context, opts options, stdout io.Writer, log *slog.Logger) error {
	rt, err := pilfer.New(pilfer.Config{Name: "natsworker", Workers: opts.workers})
	if err != nil {
		return err
	}
	defer rt.Close()

	if opts.server == "" {
		server, err := embedServer()
		if err != nil {
			return err
		}
		defer server.stop()
		opts.server = server.ClientURL()
		log.Info("others can join with -server", "url", opts.server)
	}
	b, err := dial(ctx, opts.server, opts.ackWait, log)
	if err != nil {
		return err
	}
	defer b.close()

	w := &worker{broker: b, rt: rt, log: log, compute: countPrimes}
	if opts.below == 0 {
		return w.run(ctx)
	}

	// Whichever ends first, the work or the wait for the results, ends the other.
	ctx, stop := context.WithCancel(ctx)
	worked := make(chan error, 1)
	go func() {
		defer stop()
		worked <- w.run(ctx)
	}()
	primes, err := b.count(ctx, divide(opts.below, opts.jobs))
	stop()
	if workErr := <-worked; err != nil {
		return cmp.Or(workErr, err)
	}
	_, err = fmt.Fprintln(stdout, primes)
	return err
}
