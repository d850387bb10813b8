package workloads

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
)

const (
	// echoEnv holds the address of the echo server in its client's process.
	echoEnv = "PILFER_BENCH_ECHO"
	// pingGap is the client's pause between a reply and its next request.
	pingGap = 4 * time.Millisecond
)

// neighbours measures an echo server that shares a process with busy workers.
func neighbours() []*harness.Workload {
	const (
		steps       = 5000
		bySpare     = "goroutines and a spare P"
		tasksInEach = 20 // for the executor: tasks of about 100 µs
	)
	total := func(spread func(p harness.Params, run func(lo, hi int))) func(*harness.Trial) {
		return timed(func(p harness.Params) uint64 {
			var sum atomic.Uint64
			spread(p, func(lo, hi int) { sum.Add(grind{lo, hi, steps}.serially()) })
			return sum.Load()
		})
	}
	goroutines := besideEcho(total(func(p harness.Params, run func(lo, hi int)) {
		// Pieces on demand, so that no goroutine finishes early.
		var next atomic.Int64
		chunks(p.Workers, p.Workers, func(_, _ int) {
			for {
				lo := int(next.Add(tasksInEach)) - tasksInEach
				if lo >= p.Size {
					return
				}
				run(lo, min(lo+tasksInEach, p.Size))
			}
		})
	}))
	w := &harness.Workload{
		Name:    "neighbour",
		Title:   "Round trips to an echo server, while its process works through %s pieces of about 5 µs",
		Sizes:   harness.Sizes{200_000, 40_000, 2000},
		Want:    func(n int) uint64 { return grind{0, n, steps}.serially() },
		Columns: []harness.Metric{harness.P50, harness.P99, harness.Time},
		Rounds:  harness.Many,
		Contestants: []harness.Contestant{
			{Name: bySplit, Run: besideEcho(forked(func(w *pilfer.Worker, n int) uint64 { return grindSplit(w, grind{0, n, steps}) }))},
			{Name: byGo, Run: besideEcho(total(func(p harness.Params, run func(lo, hi int)) {
				tasks := openPilfer(p.Workers)
				for lo := 0; lo < p.Size; lo += tasksInEach {
					tasks.submit(func() { run(lo, min(lo+tasksInEach, p.Size)) })
				}
				tasks.drain()
			}))},
			{Name: bySpare, Run: goroutines, SpareProcs: 1},
			{Name: byGoroutines, Run: goroutines},
		},
	}
	for _, name := range []string{bySplit, byGo} {
		w.Targets = append(w.Targets, aimed(harness.Ratio(harness.P50, name, bySpare), 2, 1)...)
		w.Targets = append(w.Targets, harness.Ratio(harness.Time, name, bySpare).AtMost(1))
	}
	return []*harness.Workload{w}
}

// besideEcho runs work with an echo server in this process, and adds to each
// round the round trips that a client in another process saw.
func besideEcho(work func(*harness.Trial)) func(*harness.Trial) {
	return func(t *harness.Trial) {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		var wg sync.WaitGroup
		defer wg.Wait()
		defer listener.Close()
		wg.Go(func() { serveEcho(listener) })
		t.Around = func(timed func()) {
			stop := startEchoClient(listener.Addr())
			timed()
			t.ReportLatencies(stop())
		}
		work(t)
	}
}

// serveEcho serves one connection after another until the listener is closed.
func serveEcho(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		// The wrapper keeps io.Copy from splicing: a real server reads.
		_, err = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
		check(errors.Join(err, conn.Close()))
	}
}

// startEchoClient returns once the client is connected. stop ends it and
// returns its round trips, in nanoseconds.
func startEchoClient(server net.Addr) (stop func() []float64) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), echoEnv+"="+server.String())
	cmd.Stderr = os.Stderr
	stdin, replies := must(cmd.StdinPipe()), json.NewDecoder(must(cmd.StdoutPipe()))
	check(cmd.Start())
	var connected bool
	check(replies.Decode(&connected))
	return func() (trips []float64) {
		check(stdin.Close())
		check(replies.Decode(&trips))
		check(cmd.Wait())
		return trips
	}
}

// RunHelper becomes the neighbour workload's client, and exits, if this
// process was started to be that. A program that plays contestants calls it first.
func RunHelper() {
	server := os.Getenv(echoEnv)
	if server == "" {
		return
	}
	conn, replies := must(net.Dial("tcp", server)), json.NewEncoder(os.Stdout)
	ping(conn, 0)
	check(replies.Encode(true))

	var stopped atomic.Bool
	go func() {
		must(io.Copy(io.Discard, os.Stdin))
		stopped.Store(true)
	}()
	var trips []float64
	for len(trips) == 0 || !stopped.Load() {
		time.Sleep(pingGap)
		trips = append(trips, float64(ping(conn, byte(len(trips)))))
	}
	check(replies.Encode(trips))
	os.Exit(0)
}

func ping(conn net.Conn, serial byte) time.Duration {
	request, reply := [64]byte{1, serial}, [64]byte{}
	start := time.Now()
	must(conn.Write(request[:]))
	must(io.ReadFull(conn, reply[:]))
	if reply != request {
		panic(fmt.Sprintf("sent %x, and the echo was %x", request, reply))
	}
	return time.Since(start)
}
