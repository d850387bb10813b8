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
	// requestPatience is how long a request may wait to start, with every contestant.
	requestPatience = requestDeadline / 2
)

// The modest tenant asks for a quarter of what the workers can serve, and the flooder for all the rest.
const modest, flooder = "modest", "flooder"

// A caller makes a request whose answer is its own number.
type caller func(ctx context.Context, tenant string, number uint64) (uint64, error)

func answering(number uint64) handler {
	return func(context.Context) (uint64, error) { busy(requestLength); return number, nil }
}

// overload sends a multiple of the requests that the workers can serve.
func overload(multiple int, overHTTP bool) *harness.Workload {
	const bySemaphores = "semaphores that shed"
	play := func(t *harness.Trial, h host, call caller) {
		if overHTTP {
			var stop func()
			call, stop = behindHTTP(call)
			defer stop()
		}
		for t.Next() {
			measureGoodput(h.ctx, t, multiple, call)
		}
	}
	semaphores := cancelable(func(t *harness.Trial, h host) { play(t, h, sheddingSemaphores(t.Workers)) })
	w := &harness.Workload{
		Name:  fmt.Sprint("service/overload/", multiple),
		Title: fmt.Sprintf("%d times the requests of 5 ms that the workers can serve, with deadlines of 100 ms, for %%s ms", multiple),
		Note: `Goodput counts the requests that are answered by their deadline. A modest tenant asks for a quarter of the
capacity, and another floods. The peer has a semaphore for each tenant under a shared one, and like pilfer's MaxDelay it
refuses what has waited 50 ms. Over HTTP, the clients share the server's process.`,
		Sizes:   harness.Sizes{1500, 300, 10},
		Want:    func(int) uint64 { return 0 }, // wrong answers
		Columns: []harness.Metric{harness.Goodput, harness.Spared},
		Rounds:  harness.Once,
		Contestants: []harness.Contestant{
			{Name: byPilfer, Run: hosted(func(t *harness.Trial, h host) { play(t, h, sheddingQueue(h.rt)) })},
			{Name: bySemaphores, Run: semaphores},
		},
		Targets: []harness.Target{harness.Ratio(harness.Goodput, byPilfer, bySemaphores).AtLeast(0.95)},
	}
	if overHTTP {
		w.Name, w.Title, w.Targets = w.Name+"/http", w.Title+", over loopback HTTP", nil
		w.Contestants = append(w.Contestants, harness.Contestant{Name: bySemaphores + ", and a spare P", Run: semaphores, SpareProcs: 1})
	}
	return w
}

func sheddingQueue(rt *pilfer.Runtime) caller {
	q := must(rt.NewQueue(pilfer.QueueConfig{Name: "requests", Overflow: pilfer.Refuse, MaxDelay: pilfer.Duration(requestPatience)}))
	return func(ctx context.Context, tenant string, number uint64) (uint64, error) {
		f, err := pilfer.Submit(ctx, q, answering(number), task.WithTenant(tenant, 1))
		if err != nil {
			return 0, err
		}
		return f.Wait(ctx)
	}
}

// sheddingSemaphores is the best that plain Go does under overload. A tenant's own semaphore keeps all but a few of
// its requests out of the line for the shared one, and no request starts when it is too late to be of use.
func sheddingSemaphores(workers int) caller {
	shared := make(chan struct{}, workers)
	own := map[string]chan struct{}{modest: make(chan struct{}, workers), flooder: make(chan struct{}, workers)}
	return func(ctx context.Context, tenant string, number uint64) (uint64, error) {
		deadline, _ := ctx.Deadline()
		latest := deadline.Add(requestPatience - requestDeadline)
		waiting, cancel := context.WithDeadline(ctx, latest)
		defer cancel()
		for _, permits := range [...]chan struct{}{own[tenant], shared} {
			select {
			case permits <- struct{}{}:
				defer func() { <-permits }()
			case <-waiting.Done():
				return 0, task.ErrShed
			}
		}
		if time.Until(deadline) < requestLength {
			return 0, task.ErrShed
		}
		return answering(number)(ctx)
	}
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

func measureGoodput(ctx context.Context, t *harness.Trial, multiple int, call caller) {
	var good, wrong, modestSent, modestGood atomic.Uint64
	gap, window := requestLength/time.Duration(multiple*t.Workers), time.Duration(t.Size)*time.Millisecond
	t.Time(func() {
		opens := time.Now().Add(requestDeadline) // until then, no queue is too long
		atIntervals(gap, int((requestDeadline+window)/gap), func(i int, due time.Time) {
			ctx, cancel := context.WithDeadline(ctx, due.Add(requestDeadline))
			defer cancel()
			tenant := flooder
			if i%(4*multiple) == 0 {
				tenant = modest
				modestSent.Add(1)
			}
			got, err := call(ctx, tenant, uint64(i))
			switch now := time.Now(); {
			case turnedAway(err):
			case must(got, err) != uint64(i):
				wrong.Add(1)
			case now.Sub(due) <= requestDeadline:
				if tenant == modest {
					modestGood.Add(1)
				}
				if now.After(opens) && now.Sub(opens) <= window {
					good.Add(1)
				}
			}
		})
	})
	t.Report(harness.Goodput, float64(good.Load())/window.Seconds())
	t.Report(harness.Spared, 100*float64(modestGood.Load())/float64(modestSent.Load()))
	t.Answer(wrong.Load())
}

// turnedAway reports whether err is what an overloaded server may answer.
func turnedAway(err error) bool {
	return errors.Is(err, task.ErrShed) || errors.Is(err, pilfer.ErrQueueFull) || errors.Is(err, context.DeadlineExceeded)
}

// behindHTTP puts a server on loopback between the clients and direct. A request carries its deadline, so that
// the server can tell how long it lay in a socket.
func behindHTTP(direct caller) (_ caller, stop func()) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithDeadline(r.Context(), must(time.Parse(time.RFC3339Nano, r.Header.Get("Deadline"))))
		defer cancel()
		if answer, err := direct(ctx, r.Header.Get("Tenant"), must(strconv.ParseUint(r.URL.Path[1:], 10, 64))); err == nil {
			fmt.Fprint(w, answer)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	transport := &http.Transport{MaxIdleConnsPerHost: 1024}
	call := func(ctx context.Context, tenant string, number uint64) (uint64, error) {
		deadline, _ := ctx.Deadline()
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(site.URL, "/", number), nil))
		request.Header.Set("Tenant", tenant)
		request.Header.Set("Deadline", deadline.Format(time.RFC3339Nano))
		reply, err := transport.RoundTrip(request)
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
