// Pargzip compresses a file on all cores; with none, or -, its standard input.
// It writes to its standard output a stream that gzip -d reads.
//
// Usage:
//
//	pargzip [-level N] [FILE] > FILE.gz
//
// After a failure or Ctrl-C the stream has no end mark, so no reader takes it for
// the whole input. The work is done by package gz, on GOMAXPROCS workers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"golang.org/x/term"

	"github.com/pilfer/pilfer/examples/pargzip/gz"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // A second Ctrl-C does not wait for a stuck write.
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run is the command, and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	exit := func(status int, why any) int {
		fmt.Fprintln(stderr, "pargzip:", why)
		return status
	}
	flags := flag.NewFlagSet("pargzip [flags] [FILE] > FILE.gz", flag.ContinueOnError)
	flags.SetOutput(stderr)
	level := flags.Int("level", 6, "compress at level `N`, from 0 (store) to 9 (smallest)")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return exitUsage
	case flags.NArg() > 1:
		return exit(exitUsage, "give at most one file, after the flags")
	case isTerminal(stdout):
		return exit(exitUsage, "the output is a terminal; redirect it to a file")
	}

	writing, abort := context.WithCancel(ctx)
	defer abort()
	z, err := gz.NewWriter(writing, stdout, *level)
	if err != nil {
		return exit(exitUsage, err)
	}
	if err = copyInput(z, flags.Args(), stdin); err != nil {
		abort()
		_ = z.Close() // It only waits now, and err is the cause.
	} else {
		err = z.Close()
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return exit(exitInterrupted, "interrupted")
	}
	return exit(exitFailure, err)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// copyInput writes the file, if one is named, or else stdin to z. It returns as
// soon as z fails, even if the input is silent.
func copyInput(z *gz.Writer, files []string, stdin io.Reader) error {
	// Nothing can interrupt an Open or a Read, but the pipe can leave one behind.
	r, w := io.Pipe()
	defer r.Close()
	defer context.AfterFunc(z.Context(), func() { w.CloseWithError(context.Cause(z.Context())) })()
	go func() { w.CloseWithError(readInput(w, files, stdin)) }()
	_, err := io.CopyBuffer(z, r, make([]byte, readSize))
	return err
}

// readSize makes a trip through the pipe cheap beside compressing what it carries.
const readSize = 256 << 10

func readInput(w io.Writer, files []string, in io.Reader) error {
	if len(files) > 0 && files[0] != "-" {
		f, err := os.Open(files[0])
		if err != nil {
			return err
		}
		defer f.Close()
		in = f
	}
	// The wrapper hides a file's WriteTo, which would not use the buffer.
	_, err := io.CopyBuffer(w, struct{ io.Reader }{in}, make([]byte, readSize))
	return err
}
