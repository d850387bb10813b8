package runtime_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"runtime/trace"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A profiled is a runtime named "shop" with two workers and a queue named "bulk".
type profiled struct {
	*runtime.Runtime
	t    *testing.T
	bulk *runtime.Queue
}

func newProfiled(t *testing.T) profiled {
	rt, err := runtime.New(runtime.Config{Name: "shop", Workers: 2})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rt.Close()) })
	bulk, err := rt.NewQueue(runtime.QueueConfig{Name: "bulk"})
	require.NoError(t, err)
	return profiled{rt, t, bulk}
}

// bare runs fn through Go, and waits for it.
func (p profiled) bare(fn func()) {
	done := make(chan struct{})
	require.NoError(p.t, p.Go(context.Background(), func() { defer close(done); fn() }))
	<-done
}

// forking runs a task named "resize" in the bulk queue, and waits for it. The
// task calls own, and has another worker steal and call stolen.
func (p profiled) forking(ctx context.Context, own, stolen func()) task.ID {
	f, err := runtime.Compute(ctx, p.bulk, func(w *runtime.Worker) (struct{}, error) {
		taken := make(chan struct{})
		runtime.JoinVoid(w,
			func(*runtime.Worker) { <-taken; own() },
			func(*runtime.Worker) { close(taken); stolen() })
		return struct{}{}, nil
	}, task.WithName("resize"))
	require.NoError(p.t, err)
	_, err = f.Wait(context.Background())
	require.NoError(p.t, err)
	return f.ID()
}

// A CPU profile tells these apart by their names.

//go:noinline
func burnInTask(d time.Duration) { burnFor(d) }

//go:noinline
func burnInHalf(d time.Duration) { burnFor(d) }

//go:noinline
func burnInBare(d time.Duration) { burnFor(d) }

func burnFor(d time.Duration) {
	for start, x := time.Now(), 1; time.Since(start) < d; {
		for range 10_000 {
			x = x*31 + 7
		}
	}
}

// labelsByFunction returns the labels of each sample in a function of this
// package whose name starts with "burnIn", by the rest of that name.
func labelsByFunction(t *testing.T, data *bytes.Buffer) map[string][]map[string][]string {
	p, err := profile.Parse(data)
	require.NoError(t, err)
	found := map[string][]map[string][]string{}
	for _, sample := range p.Sample {
		for _, location := range sample.Location {
			for _, line := range location.Line {
				if _, name, ok := strings.Cut(line.Function.Name, ".burnIn"); ok {
					found[name] = append(found[name], sample.Label)
				}
			}
		}
	}
	return found
}

func TestCPUProfileChargesTasksAndStolenHalvesToTheirLabels(t *testing.T) {
	p := newProfiled(t)
	ctx := pprof.WithLabels(context.Background(), pprof.Labels("tenant", "acme"))
	ofTask := map[string][]string{
		"pilfer.runtime": {"shop"}, "pilfer.queue": {"bulk"}, "pilfer.task": {"resize"}, "tenant": {"acme"},
	}
	want := map[string]map[string][]string{
		"Task": ofTask,
		"Half": ofTask,
		"Bare": {"pilfer.runtime": {"shop"}, "pilfer.queue": {"default"}}, // nothing is left of the task before
	}

	// A busy machine gives few samples, so burn longer until each function has one.
	for d := 40 * time.Millisecond; ; d *= 2 {
		var data bytes.Buffer
		if err := pprof.StartCPUProfile(&data); err != nil {
			t.Skip(err) // go test -cpuprofile
		}
		p.forking(ctx, func() { burnInTask(d) }, func() { burnInHalf(d) })
		p.bare(func() { burnInBare(d) })
		pprof.StopCPUProfile()

		found := labelsByFunction(t, &data)
		for name, samples := range found {
			for _, labels := range samples {
				require.Equal(t, want[name], labels, "a sample in burnIn%s", name)
			}
		}
		if len(found) == len(want) {
			return
		}
		require.Less(t, d, 10*time.Second, "samples only in %v", found)
	}
}

// goTool runs the go command and returns what it prints.
func goTool(t *testing.T, env []string, args ...string) string {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	return string(out)
}

// traceOf returns the events of an execution trace of work, as go tool trace prints them.
func traceOf(t *testing.T, work func(profiled)) string {
	if testing.Short() {
		t.Skip("may have to build go tool trace")
	}
	p := newProfiled(t)
	var data bytes.Buffer
	if err := trace.Start(&data); err != nil {
		t.Skip(err) // go test -trace
	}
	work(p)
	err := p.Close() // A region ends a moment after its function has.
	trace.Stop()
	require.NoError(t, err)

	file := filepath.Join(t.TempDir(), "trace.out")
	require.NoError(t, os.WriteFile(file, data.Bytes(), 0o600))
	host := []string{"GOOS=", "GOARCH="} // or a cross test would build the tool for its target
	return goTool(t, host, "tool", "trace", "-d=parsed", file)
}

func TestTraceRegionsBelongToTheSubmittersTraceTask(t *testing.T) {
	events := traceOf(t, func(p profiled) {
		ctx, request := trace.NewTask(background, "request")
		defer request.End()
		p.forking(ctx, noop, noop)
		done := newGate(t)
		require.NoError(t, p.Go(ctx, done.open))
		done.wait()
		g := p.NewGroup(ctx)
		g.Go(func(ctx context.Context) error {
			return p.Run(ctx, func(*runtime.Worker) error { return nil }, task.WithName("in place"))
		})
		require.NoError(t, g.Wait())
		inTask(t, p, func(context.Context) {}, task.WithName("unrelated"))
	})
	request := regexp.MustCompile(`TaskBegin .* ID=(\d+) .*Type="request"`).FindStringSubmatch(events)
	require.NotNil(t, request)
	var regions []string
	for _, m := range regexp.MustCompile(`RegionBegin .* Task=`+request[1]+` Type="(.*)"`).FindAllStringSubmatch(events, -1) {
		regions = append(regions, m[1])
	}
	assert.ElementsMatch(t, []string{"resize", "pilfer.half", "pilfer.task", "pilfer.task", "in place"}, regions)
}

func TestExecutionTraceHasARegionForEachTaskAndStolenHalf(t *testing.T) {
	events := traceOf(t, func(p profiled) {
		p.forking(background, noop, noop)
		p.bare(noop)
	})
	goroutines := map[string][]string{}
	for _, m := range regexp.MustCompile(` G=(\d+) Region(Begin|End) .*Type="(.*)"`).FindAllStringSubmatch(events, -1) {
		goroutines[m[2]+" "+m[3]] = append(goroutines[m[2]+" "+m[3]], m[1])
	}
	for _, region := range []string{"resize", "pilfer.half", "pilfer.task"} {
		assert.Len(t, goroutines["Begin "+region], 1, region)
		assert.Equal(t, goroutines["Begin "+region], goroutines["End "+region], region)
	}
	assert.NotEqual(t, goroutines["Begin resize"], goroutines["Begin pilfer.half"])
}

// A chromeEvent is what the tests read of an entry in a timeline.
type chromeEvent struct {
	Name, Cat string
	Tid       int
	Dur       float64 // µs
	Flow      int     `json:"bind_id"`
	Args      struct {
		Queue string
		Task  task.ID
	}
}

func readTimeline(t *testing.T, tl *runtime.Timeline) (byCategory map[string][]chromeEvent, dropped int) {
	var data bytes.Buffer
	require.NoError(t, tl.WriteJSON(&data))
	var file struct {
		OtherData   struct{ Dropped int }
		TraceEvents []chromeEvent
	}
	require.NoError(t, json.Unmarshal(data.Bytes(), &file))
	byCategory = map[string][]chromeEvent{}
	for _, e := range file.TraceEvents {
		byCategory[e.Cat] = append(byCategory[e.Cat], e)
	}
	return byCategory, file.OtherData.Dropped
}

func TestTimelineShowsWhoRanWhatWithStealsWaitsAndParks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProfiled(t)
		tl, err := p.StartTimeline(1000)
		require.NoError(t, err)
		id := p.forking(context.Background(), func() {}, func() { time.Sleep(3 * time.Millisecond) })
		for range 2 { // the first may start a worker
			time.Sleep(time.Second)
			p.bare(func() {})
		}
		synctest.Wait()

		events, dropped := readTimeline(t, tl)
		assert.Zero(t, dropped)
		require.Len(t, events["task"], 3)
		require.Len(t, events["half"], 1)
		require.Len(t, events["steal"], 1)
		resize, bare, half, steal := events["task"][0], events["task"][2], events["half"][0], events["steal"][0]

		for _, e := range []chromeEvent{resize, half} {
			assert.Equal(t, "resize", e.Name)
			assert.Equal(t, "bulk", e.Args.Queue)
			assert.Equal(t, id, e.Args.Task)
			assert.EqualValues(t, 3000, e.Dur)
		}
		assert.Equal(t, "default", bare.Args.Queue)
		assert.NotEqual(t, resize.Tid, half.Tid)
		assert.Equal(t, resize.Tid, steal.Tid)
		assert.Equal(t, half.Flow, steal.Flow)
		assert.Contains(t, events["suspend"], chromeEvent{Name: "suspended", Cat: "suspend", Tid: resize.Tid, Dur: 3000})
		assert.Contains(t, events["park"], chromeEvent{Name: "parked", Cat: "park", Tid: bare.Tid, Dur: 1e6})
	})
}

func TestTimelineIsBoundedAndOneAtATime(t *testing.T) {
	p := newProfiled(t)
	for _, n := range []int{-1, 0, 1<<22 + 1} {
		_, err := p.StartTimeline(n)
		assert.ErrorContains(t, err, fmt.Sprintf("%d events is outside the range 1 to 4194304", n))
	}
	first, err := p.StartTimeline(1)
	require.NoError(t, err)
	_, err = p.StartTimeline(1)
	require.ErrorContains(t, err, "being recorded already")
	first.Stop()

	second, err := p.StartTimeline(3)
	require.NoError(t, err)
	first.Stop() // must leave the second alone
	for range 20 {
		p.bare(func() {})
	}
	require.NoError(t, p.Close())

	events, _ := readTimeline(t, first)
	assert.Empty(t, events["task"])
	events, dropped := readTimeline(t, second)
	assert.Equal(t, 3, len(events["task"])+len(events["park"]))
	assert.GreaterOrEqual(t, dropped, 17)
}

func TestRuntimeLinksNeitherPrometheusNorHTTP(t *testing.T) {
	const module = "github.com/pilfer/pilfer"
	for _, goos := range []string{"linux", "darwin", "windows"} {
		deps := goTool(t, []string{"GOOS=" + goos, "GOARCH=amd64"},
			"list", "-deps", "-f", "{{.ImportPath}} {{with .Module}}{{.Path}}{{else}}std{{end}}", module+"/runtime")
		require.Contains(t, deps, module+"/stats ")
		for line := range strings.Lines(deps) {
			pkg, from, _ := strings.Cut(strings.TrimSpace(line), " ")
			assert.Contains(t, []string{"std", module, "golang.org/x/sys", "go.uber.org/atomic"}, from, "%s on %s", pkg, goos)
			assert.NotEqual(t, "net/http", pkg, goos)
		}
	}
}
