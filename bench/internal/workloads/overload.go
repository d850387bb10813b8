package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

const (
	requestLength   = 5 * time.Millisecond
	requestDeadline = 100 * time.Millisecond
)

// A caller makes a request whose answer is its own number.
type caller func(ctx context.Context, number uint64) (uint64, error)

// overload sends a multiple of the requests that the workers can serve.
func overload(multiple int, overHTTP bool) *harness.Workload {
	const byAtCapacity = "pilfer, at capacity"
	at := func(multiple int) func(*harness.Trial, context.Context, server) {
		return func(t *harness.Trial, ctx context.Context, serve server) {
			call := func(ctx context.Context, number uint64) (uint64, error) {
				return serve(ctx, func(context.Context) (uint64, error) { busy(requestLength); return number, nil })
			}
			if overHTTP {
				var stop func()
				call, stop = behindHTTP(call)
				defer stop()
			}
			for t.Next() {
				measureGoodput(ctx, t, requestLength/time.Duration(multiple*t.Workers), call)
			}
		}
	}
	shedding := func(multiple int) func(*harness.Trial) {
		return hosted(func(t *harness.Trial, h host) {
			q := must(h.rt.NewQueue(pilfer.QueueConfig{Name: "requests", MaxDelay: pilfer.Duration(requestDeadline / 2)}))
			at(multiple)(t, h.ctx, servedBy(q))
		})
	}
	w := &harness.Workload{
		Name:  fmt.Sprint("service/overload/", multiple),
		Title: fmt.Sprintf("%d times the requests of 5 ms that the workers can serve, with deadlines of 100 ms, for %%s ms", multiple),
		Note: `Goodput counts the requests that are answered by their deadline, once the first deadline has passed. pilfer's queue
has a MaxDelay of 50 ms. The peers, as usually written, skip only a request whose deadline has passed. Over HTTP, the
clients share the server's process and cores.`,
		Sizes:   harness.Sizes{1000, 300, 10},
		Want:    func(int) uint64 { return 0 }, // wrong answers
		Columns: []harness.Metric{harness.Goodput},
		Rounds:  harness.Once,
		Contestants: append(
			[]harness.Contestant{{Name: byPilfer, Run: shedding(multiple)}, {Name: byAtCapacity, Run: shedding(1)}},
			peerServers(at(multiple), bySemaphore, byChannel)...),
	}
	if overHTTP {
		w.Name, w.Title = w.Name+"/http", w.Title+", over loopback HTTP"
	} else {
		w.Targets = []harness.Target{harness.Ratio(harness.Goodput, byPilfer, byAtCapacity).AtLeast(0.95)}
	}
	return w
}

// atIntervals starts n goroutines on a schedule that waits for none of them,
// and returns when all have ended.
func atIntervals(gap time.Duration, n int, request func(i int, due time.Time)) {
	var wg sync.WaitGroup
	for i, due := 0, time.Now(); i < n; i, due = i+1, due.Add(gap) {
		time.Sleep(time.Until(due))
		wg.Go(func() { request(i, due) })
	}
	wg.Wait()
}

func measureGoodput(ctx context.Context, t *harness.Trial, gap time.Duration, call caller) {
	var good, wrong atomic.Uint64
	window := time.Duration(t.Size) * time.Millisecond
	t.Time(func() {
		opens := time.Now().Add(requestDeadline) // until then, no queue is too long
		atIntervals(gap, int((requestDeadline+window)/gap), func(i int, due time.Time) {
			ctx, cancel := context.WithDeadline(ctx, due.Add(requestDeadline))
			defer cancel()
			got, err := call(ctx, uint64(i))
			switch now := time.Now(); {
			case turnedAway(err):
			case must(got, err) != uint64(i):
				wrong.Add(1)
			case now.Sub(due) <= requestDeadline && now.After(opens) && now.Sub(opens) <= window:
				good.Add(1)
			}
		})
	})
	t.Report(harness.Goodput, float64(good.Load())/window.Seconds())
	t.Answer(wrong.Load())
}

// turnedAway reports whether err is what an overloaded server may answer.
func turnedAway(err error) bool {
	return errors.Is(err, task.ErrShed) || errors.Is(err, context.DeadlineExceeded)
}

// behindHTTP puts a server on loopback between the clients and direct.
func behindHTTP(direct caller) (_ caller, stop func()) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestDeadline)
		defer cancel()
		if answer, err := direct(ctx, must(strconv.ParseUint(r.URL.Path[1:], 10, 64))); err == nil {
			fmt.Fprint(w, answer)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	transport := &http.Transport{MaxIdleConnsPerHost: 1024}
	call := func(ctx context.Context, number uint64) (uint64, error) {
		reply, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(site.URL, "/", number), nil)))
		if err != nil {
			return 0, cmp.Or(ctx.Err(), err)
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		switch {
		case err != nil:
			return 0, cmp.Or(ctx.Err(), err)
		case reply.StatusCode == http.StatusServiceUnavailable:
			return 0, task.ErrShed
		default:
			return strconv.ParseUint(string(body), 10, 64)
		}
	}
	return call, func() { transport.CloseIdleConnections(); site.Close() }
}
