package runtime_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// tick is the resolution of the runtime's timers.
const tick = time.Millisecond

// A stopwatch notes when attempts start.
type stopwatch struct {
	start time.Time
	journal[time.Duration]
}

func newStopwatch() *stopwatch { return &stopwatch{start: time.Now()} }

// timing returns fn, with its starts noted.
func (s *stopwatch) timing(fn func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		s.add(time.Since(s.start))
		return fn(ctx)
	}
}

// seconds returns each of the numbers as a Duration.
func seconds(numbers ...float64) []time.Duration {
	durations := make([]time.Duration, len(numbers))
	for i, n := range numbers {
		durations[i] = time.Duration(n * float64(time.Second))
	}
	return durations
}

func TestDelayIsNeverEarlyAndWithinATick(t *testing.T) {
	const week = 7 * 24 * time.Hour
	delays := []time.Duration{math.MinInt64, -1, 0, 1, tick - 1, tick, tick + 1, time.Minute, week}
	for shift := range 26 { // every boundary between the wheel's levels
		delays = append(delays, tick<<shift)
	}
	for _, uptime := range []time.Duration{0, tick / 3, 10 * week} {
		inBubble(t, "after "+uptime.String(), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{})
			submit(t, rt, mustNotRun(t), task.WithDelay(math.MaxInt64))
			time.Sleep(uptime)
			for _, delay := range delays {
				for _, opt := range []task.Option{task.WithDelay(delay), task.WithStartTime(time.Now().Add(delay))} {
					due, latest := time.Now(), time.Now()
					if delay > 0 {
						due, latest = due.Add(delay), due.Add(delay+tick)
					}
					submit(t, rt, func(context.Context) error {
						assert.WithinRange(t, time.Now(), due, latest, "a delay of %v", delay)
						return nil
					}, opt)
				}
			}
			time.Sleep(2 * week)
			assert.EqualValues(t, 2*len(delays), rt.Stats().Completed)
		})
	}
}

func TestDelayIsNeverEarlyByTheRealClock(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	var jobs []job
	for i := range 200 {
		delay, start := time.Duration(i)*37*time.Microsecond, time.Now()
		jobs = append(jobs, submit(t, rt, func(context.Context) error {
			assert.GreaterOrEqual(t, time.Since(start), delay)
			return nil
		}, task.WithDelay(delay)))
	}
	assert.NoError(t, errOf(submit(t, rt, succeed, task.AfterAll(jobs))))
}

func TestDueTaskKeepsItsPriorityAndQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
		q := newQueue(t, rt, runtime.QueueConfig{})
		q.Pause()
		hold := occupy(t, rt, 1)
		var ran journal[string]
		submit(t, q, ran.task("paused"), task.WithDelay(time.Second))
		submit(t, rt, ran.task("low"), task.WithDelay(time.Second), task.WithPriority(task.Low))
		submit(t, rt, ran.task("high"), task.WithDelay(time.Minute), task.WithPriority(task.High))
		submit(t, rt, ran.task("normal"))
		time.Sleep(time.Hour)
		hold.open()
		synctest.Wait()
		assert.Equal(t, []string{"high", "normal", "low"}, ran.all())
	})
}

func TestTimersNeedNeitherAWorkerNorRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1})
		start := time.Now()
		hog := submit(t, rt, untilCanceled, task.WithTimeout(time.Minute))
		submit(t, rt, succeed)
		for range 10 {
			submit(t, rt, succeed, task.WithDelay(time.Second))
		}
		time.Sleep(time.Second + tick)
		assert.Equal(t, 11, rt.Stats().Depth)
		assert.ErrorIs(t, errOf(hog), context.DeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestCanceledDelayLeavesNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		for _, wait := range []time.Duration{0, 64 * tick, 256 * tick, 4096 * tick, time.Hour - tick} {
			f := submit(t, rt, mustNotRun(t), task.WithDelay(time.Hour))
			time.Sleep(wait)
			assert.Equal(t, 1, rt.Stats().PendingTimers)
			assert.True(t, f.Cancel())
			assert.Zero(t, rt.Stats().PendingTimers)
		}
		time.Sleep(2 * time.Hour)
	})
}

func TestPeriodDoesNotDriftOverlapOrCatchUp(t *testing.T) {
	for name, c := range map[string]struct {
		delay       time.Duration
		takes, want []time.Duration
	}{
		"instant": {0, seconds(0, 0, 0), seconds(0, 10, 20, 30)},
		"slow":    {0, seconds(3, 9, 5), seconds(0, 10, 20, 30)},
		"overrun": {0, seconds(35, 0, 10), seconds(0, 40, 50, 70)},
		"delayed": {3 * time.Second, seconds(1, 12, 0), seconds(3, 13, 33, 43)},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt, watch := newRuntime(t, runtime.Config{Workers: 4}), newStopwatch()
			runs := 0
			f := submit(t, rt, watch.timing(func(context.Context) error {
				if runs == len(c.takes) {
					return errBoom
				}
				time.Sleep(c.takes[runs])
				runs++
				return nil
			}), task.WithPeriod(10*time.Second), task.WithDelay(c.delay))
			assert.Equal(t, errBoom, errOf(f), "a failure ends it")
			assert.Equal(t, c.want, watch.all())
		})
	}
}

func TestPeriodThatIsNoMultipleOfTheTickDoesNotDrift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const period = 2*tick + tick/3
		rt, watch := newRuntime(t, runtime.Config{}), newStopwatch()
		submit(t, rt, watch.timing(succeed), task.WithPeriod(period))
		time.Sleep(1000*period + tick)
		synctest.Wait()
		require.Len(t, watch.all(), 1001)
		for i, at := range watch.all() {
			late := at - time.Duration(i)*period
			require.True(t, 0 <= late && late <= tick, "run %d is %v late", i, late)
		}
	})
}

func TestPeriodIsStoppable(t *testing.T) {
	for name, stop := range map[string]func(job, context.CancelFunc){
		"Cancel":  func(f job, _ context.CancelFunc) { f.Cancel() },
		"context": func(_ job, cancel context.CancelFunc) { cancel() },
	} {
		for state, at := range map[string]time.Duration{"running": 11 * time.Second, "waiting": 15 * time.Second} {
			inBubble(t, name+" while "+state, func(t *testing.T) {
				rt, watch := newRuntime(t, runtime.Config{}), newStopwatch()
				ctx, cancel := context.WithCancel(background)
				defer cancel()
				f := submitIn(ctx, t, rt, watch.timing(func(context.Context) error {
					time.Sleep(2 * time.Second)
					return nil
				}), task.WithPeriod(10*time.Second))
				time.Sleep(at)
				stop(f, cancel)
				time.Sleep(2 * time.Second)
				assert.Equal(t, task.Canceled, f.Outcome())
				assert.Equal(t, seconds(0, 10), watch.all())
				assert.EqualValues(t, 1, rt.Stats().Submitted, "it is one task")
			})
		}
	}
}

func TestTimeoutCountsFromTheStartAndReportsItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		time.AfterFunc(time.Hour, occupy(t, rt, 1).open)
		f := submit(t, rt, func(ctx context.Context) error {
			deadline, ok := ctx.Deadline()
			assert.True(t, ok)
			assert.Equal(t, time.Second, time.Until(deadline))
			<-ctx.Done()
			assert.WithinRange(t, time.Now(), deadline, deadline.Add(tick))
			assert.Equal(t, context.DeadlineExceeded, context.Cause(ctx))
			return ctx.Err()
		}, task.WithTimeout(time.Second))
		assert.Equal(t, context.DeadlineExceeded, errOf(f))
		assert.Equal(t, task.TimedOut, f.Outcome())
	})
}

func TestOnlyAnErrorAfterTheTimeoutIsATimeout(t *testing.T) {
	for name, c := range map[string]struct {
		timeout, takes time.Duration
		err            error
		want           task.Outcome
	}{
		"late success":    {time.Second, time.Hour, nil, task.Completed},
		"late error":      {time.Second, time.Hour, errBoom, task.TimedOut},
		"early error":     {time.Hour, time.Second, errBoom, task.Failed},
		"foreign timeout": {time.Hour, time.Second, context.DeadlineExceeded, task.Failed},
		"longest timeout": {math.MaxInt64, time.Hour, errBoom, task.Failed},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{})
			f := submit(t, rt, func(context.Context) error { time.Sleep(c.takes); return c.err }, task.WithTimeout(c.timeout))
			assert.ErrorIs(t, errOf(f), c.err)
			assert.Equal(t, c.want, f.Outcome())
			if c.err == errBoom { //nolint:errorlint // The table's own value.
				assert.Equal(t, c.want == task.TimedOut, errors.Is(errOf(f), context.DeadlineExceeded))
			}
			assert.Zero(t, rt.Stats().PendingTimers)
		})
	}
}

func TestPeriodicTaskSurvivesADroppedRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{Size: 1, Overflow: runtime.DropOldest})
		watch := newStopwatch()
		f := submit(t, q, watch.timing(succeed), task.WithPeriod(time.Second))
		time.Sleep(500 * time.Millisecond)
		q.Pause()
		time.Sleep(time.Second)
		assert.NoError(t, q.Go(background, noop))
		synctest.Wait()
		q.Resume()
		time.Sleep(2 * time.Second)
		assert.Equal(t, seconds(0, 2, 3), watch.all())
		assert.Equal(t, task.Pending, f.Outcome())
		needsStats(t)
		assert.EqualValues(t, 1, rt.Stats().Dropped)
	})
}
