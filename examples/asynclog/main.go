// Asynclog appends the lines of its standard input to a file, as JSON log
// records, without making the program that prints them wait for the disk.
//
// Usage:
//
//	program | asynclog [-backlog N] [-refuse] [-delay TIME] FILE
//
// The part to copy is handler.go: an ordered slog.Handler on a serial queue. The
// file is opened with O_SYNC, so what has been written survives a crash, and
// whatever was accepted is written before the command exits, also on Ctrl-C.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
	"unicode/utf8"

	pilfer "github.com/pilfer/pilfer/runtime"
)

const usage = `Usage: program | asynclog [flags] FILE

Appends each line of standard input to FILE as a JSON log record, in order, until
the input ends or Ctrl-C. Reading does not wait for the disk.

`

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130 // as shells report SIGINT

	// maxLine bounds a record, and with the backlog the memory. A longer line
	// becomes several records, all but the last marked "continued".
	maxLine = 16 << 10
)

type options struct {
	file     string
	backlog  int
	overflow pilfer.Overflow
	delay    time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C gives up on a disk that hangs.
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stderr))
}

// run is the command, and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stderr io.Writer) int {
	opts, err := parseArgs(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return exitUsage
	}
	if err := asynclog(ctx, opts, stdin, stderr); err != nil {
		fmt.Fprintln(stderr, "asynclog:", err)
		return exitFailure
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	return 0
}

// parseArgs has explained on stderr any error that it returns.
func parseArgs(args []string, stderr io.Writer) (opts options, err error) {
	flags := flag.NewFlagSet("asynclog", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.IntVar(&opts.backlog, "backlog", 16384, "let `N` records wait for the disk")
	refuse := flags.Bool("refuse", false, "when the backlog is full, refuse and count records in place of waiting")
	flags.DurationVar(&opts.delay, "delay", 0, "add this `time` to each write, to see what a slow disk does")
	flags.Usage = func() {
		fmt.Fprint(stderr, usage)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if *refuse {
		opts.overflow = pilfer.Refuse
	}

	switch opts.file = flags.Arg(0); {
	case flags.NArg() != 1:
		err = fmt.Errorf("want one file, after the flags; got %q", flags.Args())
	case opts.backlog < 1:
		err = fmt.Errorf("-backlog must be at least 1, not %d", opts.backlog)
	case opts.delay < 0:
		err = fmt.Errorf("-delay must not be negative, as %v is", opts.delay)
	default:
		return opts, nil
	}
	fmt.Fprintln(stderr, "asynclog:", err)
	flags.Usage()
	return opts, err
}

func asynclog(ctx context.Context, opts options, stdin io.Reader, stderr io.Writer) (err error) {
	file, err := os.OpenFile(opts.file, os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_SYNC, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	disk := &slowDisk{w: file, delay: opts.delay}
	h, err := newHandler(disk, opts.backlog, opts.overflow)
	if err != nil {
		return err
	}

	// A read of standard input cannot be interrupted, but one of a pipe can.
	input, feed := io.Pipe()
	defer input.Close()
	defer context.AfterFunc(ctx, func() { feed.Close() })()
	go func() {
		_, err := io.Copy(feed, stdin)
		feed.CloseWithError(err)
	}()

	accepted, inCalls, err := logLines(ctx, h, input)
	if err := errors.Join(err, h.close()); err != nil {
		return err
	}
	fmt.Fprintf(stderr, "%d records in %d writes; logging took %v and the disk %v\n",
		accepted, disk.writes, inCalls.Round(time.Microsecond), disk.busy.Round(time.Microsecond))
	return nil
}

// logLines stops at the end of r, or when h can take no more. Why it cannot is
// for h to report.
func logLines(ctx context.Context, h slog.Handler, r io.Reader) (accepted int, inCalls time.Duration, err error) {
	lines := bufio.NewReaderSize(r, maxLine)
	for {
		line, continued, err := readLine(lines)
		if errors.Is(err, io.EOF) {
			return accepted, inCalls, nil
		} else if err != nil {
			return accepted, inCalls, fmt.Errorf("reading the input: %w", err)
		}
		record := slog.NewRecord(time.Now(), slog.LevelInfo, line, 0)
		if continued {
			record.AddAttrs(slog.Bool("continued", true))
		}
		err = h.Handle(ctx, record)
		inCalls += time.Since(record.Time)
		if err == nil {
			accepted++
		} else if !errors.Is(err, pilfer.ErrQueueFull) {
			return accepted, inCalls, nil
		}
	}
}

// readLine is r.ReadLine, but does not cut a long line within a character.
func readLine(r *bufio.Reader) (line string, continued bool, err error) {
	part, continued, err := r.ReadLine()
	line = string(part)
	for extra := 0; continued && extra < utf8.UTFMax-1; extra++ {
		next, err := r.Peek(1)
		if err != nil || utf8.RuneStart(next[0]) {
			break
		}
		line += string(next)
		_, _ = r.Discard(1) // cannot fail after the Peek
	}
	return line, continued, err
}

// A slowDisk delays and times the writes to w.
type slowDisk struct {
	w     io.Writer
	delay time.Duration

	writes int
	busy   time.Duration
}

func (d *slowDisk) Write(p []byte) (int, error) {
	start := time.Now()
	time.Sleep(d.delay)
	n, err := d.w.Write(p)
	d.writes++
	d.busy += time.Since(start)
	return n, err
}
