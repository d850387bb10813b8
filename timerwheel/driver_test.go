package timerwheel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

const (
	ms   = time.Millisecond
	week = 7 * 24 * time.Hour
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newDriver(t *testing.T, tick time.Duration) *Driver {
	d, err := NewDriver(tick)
	require.NoError(t, err)
	t.Cleanup(d.Close)
	return d
}

// inBubble runs test in fake time, with a Driver of the default tick.
func inBubble(t *testing.T, test func(*testing.T, *Driver)) {
	synctest.Test(t, func(t *testing.T) { test(t, newDriver(t, 0)) })
}

// inBothTimes runs test in fake time and in real time.
func inBothTimes(t *testing.T, test func(*testing.T, *Driver)) {
	t.Run("fake time", func(t *testing.T) { inBubble(t, test) })
	t.Run("real time", func(t *testing.T) { test(t, newDriver(t, 0)) })
}

// stopwatch returns a callback, and a channel that tells when it was called.
func stopwatch() (func(), <-chan time.Duration) {
	start, calls := time.Now(), make(chan time.Duration, 16)
	return func() { calls <- time.Since(start) }, calls
}

// pass lets fake time pass, and whatever is then due run.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func nothing() {}

func TestDeadlineIsRoundedUpToATick(t *testing.T) {
	tests := []struct{ tick, uptime, delay, want time.Duration }{
		{0, 0, 1, ms},
		{0, 0, ms, ms},
		{0, 0, ms + 1, 2 * ms},
		{0, ms / 4, ms, 7 * ms / 4},
		{0, ms / 4, 0, 0},
		{0, ms / 4, -1, 0},
		{0, week, math.MinInt64, 0},
		{0, 0, bottomSlots * ms, bottomSlots * ms},
		{0, 0, bottomSlots * upperSlots * ms, bottomSlots * upperSlots * ms},
		{0, 5000 * week, 5000 * week, 5000 * week},
		{1, 5000 * week, 12345, 12345},
		{7 * time.Second, time.Second, time.Minute, 62 * time.Second},
		{maxTick, 0, 1, maxTick},
	}
	for _, tt := range tests {
		t.Run(fmt.Sprint(tt.delay, " after ", tt.uptime, " by ", tt.tick), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := newDriver(t, tt.tick)
				pass(tt.uptime)
				fn, calls := stopwatch()
				d.AfterFunc(tt.delay, fn)
				assert.Equal(t, tt.want, <-calls)
			})
		})
	}
}

func TestNearTimersFireAfterWeeksBesideTheLongestDelay(t *testing.T) {
	for _, tick := range []time.Duration{1, ms, maxTick} {
		synctest.Test(t, func(t *testing.T) {
			d := newDriver(t, tick)
			var far []*Timer
			for uptime := week; uptime < 5000*week; uptime *= 2 {
				far = append(far, d.AfterFunc(math.MaxInt64, func() { t.Error("fired centuries early") }))
				pass(uptime)
				fn, calls := stopwatch()
				d.AfterFunc(3*tick, fn)
				require.Equal(t, 3*tick, <-calls)
			}
			for _, timer := range far {
				assert.True(t, timer.Stop())
			}
		})
	}
}

func TestTimersBehaveAsInPackageTime(t *testing.T) {
	type pair struct {
		ours             *Timer
		theirs           *time.Timer
		ourLog, theirLog chan time.Time
	}
	span := rapid.Custom(func(t *rapid.T) time.Duration {
		return time.Duration(rapid.Int64Range(-1, 1<<24).Draw(t, "ms")) * ms
	})
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			d, err := NewDriver(0)
			require.NoError(t, err)
			defer d.Close()

			var pairs []pair
			add := func(t *rapid.T) {
				p, delay := pair{ourLog: make(chan time.Time, 1), theirLog: make(chan time.Time, 1)}, span.Draw(t, "delay")
				p.ours = d.AfterFunc(delay, func() { p.ourLog <- time.Now() })
				p.theirs = time.AfterFunc(delay, func() { p.theirLog <- time.Now() })
				pairs = append(pairs, p)
			}
			pick := func(t *rapid.T) pair { return pairs[rapid.IntRange(0, len(pairs)-1).Draw(t, "timer")] }

			add(t)
			t.Repeat(map[string]func(*rapid.T){
				"add":   add,
				"sleep": func(t *rapid.T) { time.Sleep(span.Draw(t, "sleep")) },
				"stop": func(t *rapid.T) {
					p := pick(t)
					require.Equal(t, p.theirs.Stop(), p.ours.Stop())
				},
				"reset": func(t *rapid.T) {
					p, delay := pick(t), span.Draw(t, "delay")
					require.Equal(t, p.theirs.Reset(delay), p.ours.Reset(delay))
				},
				"": func(t *rapid.T) {
					synctest.Wait()
					for _, p := range pairs {
						require.Equal(t, len(p.theirLog), len(p.ourLog))
						if len(p.ourLog) > 0 {
							require.Equal(t, <-p.theirLog, <-p.ourLog)
						}
					}
				},
			})
		})
	})
}

func TestCallbackAddsToTheSlotBeingEmptied(t *testing.T) {
	// Each delay leads back to the same slot of some level, a lap later or at once.
	for _, delay := range []time.Duration{0, bottomSlots * ms, bottomSlots * upperSlots * ms} {
		inBubble(t, func(t *testing.T, d *Driver) {
			var calls atomic.Int32
			var again func(laps int) func()
			again = func(laps int) func() {
				return func() {
					calls.Add(1)
					assert.Equal(t, ms+time.Duration(laps)*delay, time.Since(d.epoch))
					if laps < 2 {
						d.AfterFunc(delay, again(laps+1))
					}
				}
			}
			for range 50 {
				d.AfterFunc(ms, again(0))
			}
			pass(week)
			assert.EqualValues(t, 150, calls.Load())
		})
	}
}

func TestStopWinsWhileTimersChangeLevel(t *testing.T) {
	inBubble(t, func(t *testing.T, d *Driver) {
		const boundary = bottomSlots * upperSlots * ms
		timers := make([]*Timer, 2000)
		for i := range timers {
			timers[i] = d.AfterFunc(boundary+time.Duration(1+5*i)*ms, func() { t.Error("a stopped timer fired") })
		}
		d.AfterFunc(boundary, nothing) // its runner makes the others cascade
		time.Sleep(boundary)           // ends at the same instant
		for _, timer := range timers {
			require.True(t, timer.Stop())
		}
		pass(week)
	})
}

func TestCallbacksMayWaitForEachOther(t *testing.T) {
	inBothTimes(t, func(_ *testing.T, d *Driver) {
		const n = 200
		var started, ended sync.WaitGroup
		started.Add(n)
		ended.Add(n)
		for i := range n {
			d.AfterFunc(time.Duration(i%4)*ms, func() {
				defer ended.Done()
				started.Done()
				started.Wait()
			})
		}
		ended.Wait()
	})
}

func TestStuckCallbackMakesNoTimerLate(t *testing.T) {
	for name, stick := range map[string]func(){
		"sleep":  func() { time.Sleep(time.Hour) },
		"Goexit": runtime.Goexit,
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, d *Driver) {
				fn, calls := stopwatch()
				delays := []time.Duration{0, 0, 0, ms, ms, ms, 2 * ms, time.Minute}
				for _, delay := range delays {
					d.AfterFunc(delay, func() { fn(); stick() })
				}
				for _, delay := range delays {
					assert.Equal(t, delay, <-calls)
				}
				pass(week)
			})
		})
	}
}

func TestTimersFireWhileACallbackComputes(t *testing.T) {
	d := newDriver(t, 0)
	var fired atomic.Int32
	done := make(chan struct{})
	d.AfterFunc(ms, func() {
		defer close(done)
		for fired.Load() < 2 { //nolint:revive // It must not yield.
		}
	})
	d.AfterFunc(ms, func() { fired.Add(1) })
	d.AfterFunc(3*ms, func() { fired.Add(1) })
	<-done
}

func TestEachArmingFiresOrIsStoppedAndNoneIsEarly(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	inBothTimes(t, func(t *testing.T, d *Driver) {
		// A call too many makes the counter negative, and one too few hangs.
		var calls, users sync.WaitGroup
		for user := range uint64(4) {
			users.Go(func() {
				random := rand.New(rand.NewPCG(seed, user))
				for range 2000 {
					delay := time.Duration(random.Int64N(int64(3*ms))) - ms
					due := time.Now().Add(delay)
					calls.Add(1)
					timer := d.AfterFunc(delay, func() {
						defer calls.Done()
						assert.False(t, time.Now().Before(due), "early")
					})
					runtime.Gosched()

					var replaced bool
					switch random.IntN(3) {
					case 0:
						replaced = timer.Stop()
					case 1:
						calls.Add(1)
						replaced = timer.Reset(delay)
					}
					if replaced {
						calls.Done()
					}
				}
			})
		}
		users.Wait()
		calls.Wait()
		assert.Zero(t, d.Len())
	})
}

func TestDriverSleepsUntilTheNextDeadline(t *testing.T) {
	inBubble(t, func(t *testing.T, d *Driver) {
		runners := func() uint64 {
			d.mu.Lock()
			defer d.mu.Unlock()
			return d.runner
		}
		d.AfterFunc(time.Second, nothing).Stop()
		pass(week)
		assert.Zero(t, runners())

		d.AfterFunc(time.Hour, nothing)
		d.AfterFunc(week, nothing)
		assert.Equal(t, 2, d.Len())
		pass(10 * week)
		assert.EqualValues(t, 2, runners())
		assert.Zero(t, d.Len())
	})
}

func TestCloseStopsEveryTimerForGood(t *testing.T) {
	inBubble(t, func(t *testing.T, d *Driver) {
		fail := func() { t.Error("fired after Close") }
		timers := []*Timer{d.AfterFunc(2*ms, fail), d.AfterFunc(time.Hour, fail)}
		release := make(chan struct{})
		defer close(release)
		d.AfterFunc(0, func() { <-release }) // not waited for
		d.AfterFunc(ms, d.Close)
		pass(ms)

		for _, timer := range append(timers, d.AfterFunc(0, fail)) {
			assert.False(t, timer.Reset(0))
			assert.False(t, timer.Stop())
		}
		assert.Zero(t, d.Len())
		pass(week)
	})
}

func TestEndedTimerKeepsNoClosureAlive(t *testing.T) {
	for name, end := range map[string]func(*Driver, *Timer){
		"stopped": func(_ *Driver, timer *Timer) { timer.Stop() },
		"fired":   func(*Driver, *Timer) { pass(time.Hour) },
		"closed":  func(d *Driver, _ *Timer) { d.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, d *Driver) {
				payload := new([1024]byte)
				ref := weak.Make(payload)
				before := d.AfterFunc(time.Hour+ms, nothing)
				timer := d.AfterFunc(time.Hour, func() { payload[0]++ })
				behind := d.AfterFunc(time.Hour+ms, nothing)
				end(d, timer)

				runtime.GC()
				assert.Nil(t, ref.Value())
				runtime.KeepAlive([]*Timer{before, behind})
			})
		})
	}
}

func TestOnlyTheTimerIsAllocated(t *testing.T) {
	d := newDriver(t, 0)
	timer := d.AfterFunc(time.Hour, nothing)
	assert.EqualValues(t, 1, testing.AllocsPerRun(100, func() { d.AfterFunc(week, nothing).Stop() }))
	assert.Zero(t, testing.AllocsPerRun(100, func() { timer.Reset(week) }))
}

func TestBadTickIsRefused(t *testing.T) {
	for _, tick := range []time.Duration{-1, maxTick + 1} {
		_, err := NewDriver(tick)
		assert.EqualError(t, err, fmt.Sprintf("timerwheel: tick is %v, must be from 0 to 24h0m0s", tick))
	}
}

func TestMisuseIsRefusedAtTheCall(t *testing.T) {
	assert.PanicsWithValue(t, "timerwheel: AfterFunc called with a nil function", func() { newDriver(t, 0).AfterFunc(0, nil) })
	assert.PanicsWithValue(t, "timerwheel: Driver was not made by NewDriver", func() { new(Driver).AfterFunc(0, nothing) })
	const notMade = "timerwheel: Timer was not made by Driver.AfterFunc"
	assert.PanicsWithValue(t, notMade, func() { new(Timer).Stop() })
	assert.PanicsWithValue(t, notMade, func() { new(Timer).Reset(0) })
}
