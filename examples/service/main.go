// Service is an HTTP server that makes thumbnails, and stays well under more
// load than it can serve.
//
// Usage:
//
//	service [-settings FILE] [flags]
//	curl --data-binary @photo.jpg -o small.jpg 'http://127.0.0.1:8080/thumbnail?size=256&priority=high'
//
// Goroutines of net/http do the waiting, for uploads and for results, and a
// runtime does the computing. It divides the workers' time among priorities and
// among the tenants that the header X-Tenant names, however large their images
// are. A request that finds no room, or cannot start in time, gets a 429 and costs
// no CPU. A lone large image is spread over all the workers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	pilfer "github.com/pilfer/pilfer/runtime"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C does not wait.
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run is the command, and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	opts, err := parseArgs(args, stderr)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return exitUsage
	case opts.print:
		err = printSettings(stdout, opts.settings)
	default:
		err = serve(ctx, opts.settings, slog.New(slog.NewTextHandler(stderr, nil)))
	}
	if err != nil {
		fmt.Fprintln(stderr, "service:", err)
		return exitFailure
	}
	return 0
}

// printSettings writes s as a settings file, unless serve would refuse it.
func printSettings(w io.Writer, s settings) error {
	rt, err := pilfer.New(s.runtimeConfig()) // which starts nothing before there is work
	if err != nil {
		return err
	}
	defer rt.Close()
	if _, err := loopbackAddr(s.Addr); err != nil {
		return err
	}
	return s.write(w)
}

// serve answers requests until ctx ends, and then those that it has accepted.
func serve(ctx context.Context, s settings, log *slog.Logger) error {
	rt, err := pilfer.New(s.runtimeConfig())
	if err != nil {
		return err
	}
	defer rt.Close()

	svc := newService(rt, s, log)
	handler, err := svc.routes()
	if err != nil {
		return err
	}
	listener, err := listenOnLoopback(s.Addr)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:     handler,
		ReadTimeout: time.Duration(s.Timeout),
		IdleTimeout: time.Minute,
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	log.Info("listening", "url", "http://"+listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	// The server goes on listening while requests drain, so that it can say that it
	// is closing. The runtime stops last: the handlers need it to the end.
	log.Info("stopping", "grace", s.Grace)
	grace, cancel := context.WithTimeout(context.Background(), time.Duration(s.Grace))
	defer cancel()
	svc.drain(grace)
	if err := errors.Join(server.Shutdown(grace), rt.Shutdown(grace)); err != nil {
		return fmt.Errorf("requests were still open after the grace of %v", s.Grace)
	}
	n := rt.Stats()
	uploads, _ := svc.uploads.stats()
	log.Info("stopped", "accepted", n.Submitted, "completed", n.Completed, "failed", n.Failed,
		"canceled", n.Canceled, "rejected", n.Rejected, "rejectedUploads", uploads.Rejected)
	return nil
}

// listenOnLoopback refuses any other address, since profiles and statistics are
// served to whoever asks.
func listenOnLoopback(address string) (net.Listener, error) {
	addr, err := loopbackAddr(address)
	if err != nil {
		return nil, err
	}
	return net.ListenTCP("tcp", addr)
}

func loopbackAddr(address string) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("addr: %w", err)
	}
	if !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("addr: %q is not a loopback address, such as 127.0.0.1:8080", address)
	}
	return addr, nil
}
