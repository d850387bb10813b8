// Treehash prints the id that git gives to a directory's contents, computed by
// recursive fork-join.
//
// Usage:
//
//	treehash [-workers N] [-pin] [-cpuprofile FILE] [-timeline FILE] [-workspan N] [DIR]
//
// The id goes to standard output. The time, the number of files and each
// worker's share go to standard error. DIR defaults to the Go tree's src. With
// -workspan it runs on one core, and in place of the shares tells what speed-up up
// to N workers would give, and what would hold them back.
//
// The id is what `git add -A -f && git write-tree` prints in a new SHA-1
// repository whose work tree is DIR. So:
//
//   - A file's mode is reduced to its owner's execute bit.
//   - Symbolic links are recorded, not followed, though DIR itself may be one.
//   - Pipes, sockets, devices, whatever is named .git, and directories that hold
//     nothing else are left out. Ignore rules are not consulted.
//   - A repository inside DIR stands for the commit that it has checked out.
//   - A name that git refuses, such as .GIT or git~1, is an error.
//
// It differs from git in these ways:
//
//   - Files are hashed as they are. No git configuration is read, and the
//     conversions of .gitattributes (text, eol, ident, filter and
//     working-tree-encoding) are not applied. A warning names each such file that
//     asks for one.
//   - A directory that cannot be read is an error, where git warns and goes on.
//     So is a file whose size changes while it is read.
//   - An inner repository that keeps its refs in a reftable is an error. One
//     whose absolute path is too long for git is not.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"go/build"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	pilfer "github.com/pilfer/pilfer/runtime"
)

const usage = `Usage: treehash [flags] [DIR]

Prints the id that "git add -A -f && git write-tree" gives for DIR (default: the
Go tree's src), and on stderr how the work spread over the workers. Files are
hashed as they are: the conversions of .gitattributes are not applied.

`

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130 // as shells report SIGINT
)

type options struct {
	dir        string
	config     pilfer.Config
	cpuProfile string
	timeline   string
	workSpan   int // the workers to measure for, or 0
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends even a read that hangs.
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

	switch err := treehash(ctx, opts, stdout, stderr); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "treehash: interrupted")
		return exitInterrupted
	default:
		fmt.Fprintln(stderr, "treehash:", printable(err.Error()))
		return exitFailure
	}
}

// parseArgs has explained on stderr any error that it returns.
func parseArgs(args []string, stderr io.Writer) (options, error) {
	opts := options{config: pilfer.Config{Name: "treehash"}}
	flags := flag.NewFlagSet("treehash", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.IntVar(&opts.config.Workers, "workers", 0, "use `N` workers (default GOMAXPROCS)")
	flags.BoolVar(&opts.config.Pin, "pin", false, "pin each worker to a CPU (Linux only)")
	flags.StringVar(&opts.cpuProfile, "cpuprofile", "", "write a CPU profile for go tool pprof to `FILE`")
	flags.StringVar(&opts.timeline, "timeline", "", "write a timeline for Perfetto (Chrome trace JSON) to `FILE`")
	flags.IntVar(&opts.workSpan, "workspan", 0, "run on one core, and print the work, the span and the speed-ups to expect on up to `N` workers")
	flags.Usage = func() {
		fmt.Fprint(stderr, usage)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return opts, err
	}

	var err error
	switch opts.dir = flags.Arg(0); {
	case flags.NArg() > 1:
		err = fmt.Errorf("want one directory, after the flags; got %q", flags.Args())
	case flags.NArg() == 1 && opts.dir == "":
		err = errors.New("the directory's name is empty")
	case opts.workSpan < 0:
		err = fmt.Errorf("-workspan %d: the number of workers is negative", opts.workSpan)
	default:
		return opts, nil
	}
	fmt.Fprintln(stderr, "treehash:", err)
	flags.Usage()
	return opts, err
}

func treehash(ctx context.Context, opts options, stdout, stderr io.Writer) (err error) {
	if opts.dir == "" {
		if opts.dir, err = goSource(ctx); err != nil {
			return err
		}
	}
	rt, err := pilfer.New(opts.config)
	if err != nil {
		return err
	}
	defer rt.Close()

	recording, err := startRecording(rt, opts)
	if err != nil {
		return err
	}
	h := hasher{measureFor: opts.workSpan}
	stopProgress := showProgress(stderr, &h)
	start := time.Now()
	id, err := h.hashTree(ctx, rt, opts.dir)
	elapsed := time.Since(start)
	stopProgress()
	recording.stop()
	if err != nil {
		return err
	}

	if _, err := fmt.Fprintf(stdout, "%x\n", id); err != nil {
		return err
	}
	if err := rt.Close(); err != nil { // brings the workers' counters to rest
		return err
	}
	err = recording.save() // first, since a closed pipe on stderr ends the program
	report(stderr, opts.dir, &h, elapsed, rt.Stats())
	return err
}

// goSource returns the src directory of $GOROOT or of the Go tree that built
// this program. A build with -trimpath has forgotten that, and asks the go command.
func goSource(ctx context.Context) (string, error) {
	root := build.Default.GOROOT
	if root == "" {
		out, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
		if err != nil {
			return "", fmt.Errorf("no directory given, and the Go tree cannot be found: %w", err)
		}
		root = strings.TrimSpace(string(out))
	}
	return filepath.Join(root, "src"), nil
}
