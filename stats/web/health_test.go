package web_test

import (
	"net/http"
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/web"
)

func backlog() *fake {
	return &fake{stats.Snapshot{Queues: []stats.Queue{{Name: "default", Depth: 3}}, Workers: make([]stats.Worker, 1)}}
}

func TestLivenessFailsOnlyWhenWorkWaitsAndNothingMoves(t *testing.T) {
	const stalled = "stalled: nothing has moved for 1m0s, with 3 waiting\n"
	for name, tc := range map[string]struct {
		meanwhile func(*fake)
		want      string
	}{
		"nothing happens":       {func(*fake) {}, stalled},
		"callers give up":       {func(f *fake) { f.Submitted++; f.Canceled++; f.Rejected++ }, stalled},
		"workers only look":     {func(f *fake) { f.FailedSteals++; f.Parks++; f.Busy++ }, stalled},
		"another queue pauses":  {func(f *fake) { f.Queues = append(f.Queues, stats.Queue{Paused: true, Depth: 9}) }, stalled},
		"a task starts":         {func(f *fake) { f.Workers[0].Tasks++ }, "ok\n"},
		"a task starts to wait": {func(f *fake) { f.Workers[0].Tasks++; f.SuspendedWorkers++ }, stalled},
		"a task completes":      {func(f *fake) { f.Completed++ }, "ok\n"},
		"a task fails":          {func(f *fake) { f.Failed++ }, "ok\n"},
		"a long task forks":     {func(f *fake) { f.Forks++ }, "ok\n"},
		"the queue pauses":      {func(f *fake) { f.Queues[0].Paused = true }, "ok\n"},
		"only delays are left":  {func(f *fake) { f.Queues[0].Depth, f.Deferred = 0, 3 }, "ok\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				src := backlog()
				h := web.Liveness(src, time.Minute)
				assert.Equal(t, http.StatusOK, get(h).Code)
				time.Sleep(time.Minute - time.Nanosecond)
				assert.Equal(t, http.StatusOK, get(h).Code)
				time.Sleep(time.Nanosecond)
				tc.meanwhile(src)
				assert.Equal(t, tc.want, get(h).Body.String())
			})
		})
	}
}

func TestLivenessFailsWhenNoWorkCanGetIn(t *testing.T) {
	const stalled = "stalled: nothing has moved for 1m0s, with "
	for _, tc := range []struct {
		queue stats.Queue
		want  string
	}{
		{stats.Queue{Producers: 2}, stalled + "2 waiting\n"},
		{stats.Queue{Depth: 1, Producers: 2, Full: true}, stalled + "3 waiting\n"},
		{stats.Queue{Name: "mail", Full: true}, stalled + "queue \"mail\" full\n"},
		{stats.Queue{Producers: 2, Full: true, Paused: true}, "ok\n"},
		{stats.Queue{Depth: 1, Full: true, External: true}, "ok\n"},
		{stats.Queue{Depth: 2, InLine: 2, Oldest: time.Hour}, stalled + "2 waiting\n"},
		{stats.Queue{Depth: 2, InLine: 2}, "ok\n"},
		{stats.Queue{Levels: []stats.Level{{Suspended: 5}}}, "ok\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := web.Liveness(&fake{stats.Snapshot{Queues: []stats.Queue{tc.queue}}}, time.Minute)
			get(h)
			time.Sleep(time.Minute)
			assert.Equal(t, tc.want, get(h).Body.String())
		})
	}
}

func TestLivenessFailsWhenSuspendedTasksHoldAllTheRoom(t *testing.T) {
	for _, overflow := range []runtime.Overflow{runtime.Wait, runtime.Refuse} {
		synctest.Test(t, func(t *testing.T) {
			rt, err := runtime.New(runtime.Config{Workers: 2, QueueSize: 16, Overflow: overflow})
			require.NoError(t, err)
			defer rt.Close()
			release := make(chan struct{})
			for range 100 {
				go func() { _ = rt.Go(t.Context(), func() { runtime.Blocking(func() { <-release }) }) }()
				time.Sleep(time.Millisecond)
			}
			live := web.Liveness(rt, time.Minute)
			get(live)
			time.Sleep(time.Minute)
			assert.Zero(t, rt.Stats().Depth, overflow)
			assert.Equal(t, http.StatusServiceUnavailable, get(live).Code, overflow)

			close(release)
			synctest.Wait()
			assert.Equal(t, http.StatusOK, get(live).Code, overflow)
		})
	}
}

func TestLivenessFailsWhileBlockedWorkersPileUp(t *testing.T) {
	for name, tc := range map[string]struct {
		blocked []int // at looks that are 20 s apart
		ending  bool
		want    string // a letter for each look: ok or stalled
	}{
		"they grow":                 {[]int{1, 2, 3, 4, 5}, false, "oooss"},
		"they grow now and then":    {[]int{1, 1, 2, 2, 3, 3}, false, "ooooss"},
		"they stop growing":         {[]int{1, 2, 3, 4, 4, 4, 4, 4}, false, "ooosssoo"},
		"they are canceled":         {[]int{1, 2, 3, 4, 0}, false, "oooso"},
		"they grow as tasks end":    {[]int{1, 2, 3, 4, 5}, true, "ooooo"},
		"some are blocked for good": {[]int{0, 5, 5, 5, 5, 5}, false, "oooooo"},
		"one more comes much later": {[]int{1, 1, 1, 1, 2, 2}, false, "oooooo"},
		"they come and go":          {[]int{2, 1, 2, 1, 1, 1}, false, "oooooo"},
	} {
		synctest.Test(t, func(t *testing.T) {
			src, got := &fake{stats.Snapshot{Workers: make([]stats.Worker, 1)}}, ""
			h := web.Liveness(src, time.Minute)
			for _, src.BlockedWorkers = range tc.blocked {
				src.Workers[0].Tasks++
				if tc.ending {
					src.Completed++
				}
				got += get(h).Body.String()[:1]
				time.Sleep(20 * time.Second)
			}
			assert.Equal(t, tc.want, got, name)
		})
	}
}

func TestLivenessFailsWhenEveryNewTaskHangsOnTheDefaultWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, err := runtime.New(runtime.Config{})
		require.NoError(t, err)
		defer rt.Close()
		live, release := web.Liveness(rt, time.Minute), make(chan struct{})
		answer := get(live)
		for range goruntime.GOMAXPROCS(0) + 10 {
			assert.NoError(t, rt.TryGo(func() { <-release }))
			time.Sleep(10 * time.Second)
			answer = get(live)
		}
		assert.Zero(t, rt.Stats().Depth, "nothing waits")
		assert.Contains(t, answer.Body.String(), "while blocked workers have grown to 10")

		close(release)
		synctest.Wait()
		assert.Equal(t, http.StatusOK, get(live).Code)
	})
}

func TestLivenessCountsNoPausedTimeAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src := backlog()
		h := web.Liveness(src, time.Minute)
		get(h)
		src.Queues[0].Paused = true
		get(h)
		time.Sleep(time.Hour)
		src.Queues[0].Paused = false
		assert.Equal(t, http.StatusOK, get(h).Code)
		time.Sleep(time.Minute)
		assert.Equal(t, http.StatusServiceUnavailable, get(h).Code)
		src.Completed++
		assert.Equal(t, http.StatusOK, get(h).Code)
	})
}

func TestReadinessFailsWhenClosingOrSaturated(t *testing.T) {
	queues := []stats.Queue{{Name: "default"}, {Name: "a\nb", Full: true}}
	for _, tc := range []struct {
		snapshot stats.Snapshot
		watched  []string
		status   int
		body     string
	}{
		{stats.Snapshot{Paused: true, Queues: queues[:1]}, nil, 200, "ok"},
		{stats.Snapshot{Closing: true}, nil, 503, "closing"},
		{stats.Snapshot{Queues: queues}, nil, 503, `saturated: queue "a\nb" is full`},
		{stats.Snapshot{Queues: queues}, []string{"a\nb"}, 503, `saturated: queue "a\nb" is full`},
		{stats.Snapshot{Queues: queues}, []string{"default"}, 200, "ok"},
		{stats.Snapshot{Queues: queues}, []string{"mail"}, 503, `no queue is named "mail"`},
	} {
		w := get(web.Readiness(&fake{tc.snapshot}, tc.watched...))
		assert.Equal(t, tc.status, w.Code, tc.body)
		assert.Equal(t, tc.body+"\n", w.Body.String())
		assert.Equal(t, "text/plain; charset=utf-8", w.Header().Get("Content-Type"))
	}
}

func TestProbesFollowARuntimeThatWedgesAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, err := runtime.New(runtime.Config{Workers: 1, QueueSize: 1})
		require.NoError(t, err)
		defer rt.Close()
		live, ready := web.Liveness(rt, time.Minute), web.Readiness(rt)
		afterAMinute := func() [2]int {
			synctest.Wait()
			get(live)
			time.Sleep(time.Minute)
			return [2]int{get(live).Code, get(ready).Code}
		}

		release := make(chan struct{})
		assert.NoError(t, rt.TryGo(func() { <-release }))
		assert.Equal(t, [2]int{200, 200}, afterAMinute(), "a long task, with none waiting")
		assert.NoError(t, rt.TryGo(func() {}))
		assert.Equal(t, [2]int{503, 503}, afterAMinute(), "a full queue behind it")
		rt.Pause()
		assert.Equal(t, [2]int{200, 503}, afterAMinute(), "paused")
		rt.Resume()
		close(release)
		assert.Equal(t, [2]int{200, 200}, afterAMinute(), "drained")
	})
}
