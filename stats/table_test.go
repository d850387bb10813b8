package stats_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/stats"
)

func busySnapshot() stats.Snapshot {
	wait, run := histogramOf(300, 300, 40*time.Microsecond), histogramOf(1234567)
	return stats.Snapshot{
		Name: "api", Uptime: time.Hour + 1500*time.Millisecond, Paused: true,
		Submitted: 1030, Completed: 1000, Failed: 4, Canceled: 3, TimedOut: 2, Rejected: 9,
		Retried: 7, Panicked: 1, Dropped: 2, Depth: 21, PeakDepth: 64, Deferred: 5, PendingTimers: 6,
		ActiveWorkers: 1, IdleWorkers: 2, SuspendedWorkers: 3,
		Forks: 500, Steals: 12, FailedSteals: 34, Parks: 56, Busy: 2345 * time.Millisecond,
		QueueWait: wait, RunTime: run,
		Queues: []stats.Queue{
			{
				Name: "default", Submitted: 1010, Completed: 1000, Failed: 4, Canceled: 3, TimedOut: 2,
				Depth: 1, PeakDepth: 64, QueueWait: wait, RunTime: run,
			},
			{Name: "mail", Full: true, Submitted: 20, Rejected: 9, Depth: 20, PeakDepth: 20},
		},
		Workers: []stats.Worker{
			{CPU: 3, Active: true, Tasks: 900, Forks: 500, Steals: 2, FailedSteals: 30, Parks: 50, Busy: 2 * time.Second},
			{CPU: -1, Retired: true, Tasks: 106, Steals: 10, FailedSteals: 4, Parks: 6, Busy: 345 * time.Millisecond},
		},
	}
}

func TestSnapshotPrintsAsTables(t *testing.T) {
	const want = `runtime "api": paused, up 1h0m2s
workers: 1 active, 2 idle, 3 suspended
waiting: 21 queued, 5 deferred, 6 timers
trouble: 7 retried, 1 panicked, 2 dropped

    queue  state  depth  peak  submitted  completed  failed  canceled  timed out  rejected
  default   open      1    64       1010       1000       4         3          2         0
     mail   full     20    20         20          0       0         0          0         9
      all            21    64       1030       1000       4         3          2         9

    queue     time    mean     p50     p90     p99   p99.9
  default  waiting  13.5µs   304ns  38.5µs  40.7µs  40.9µs
  default  running  1.23ms  1.18ms  1.28ms  1.31ms  1.31ms
     mail  waiting       -       -       -       -       -
     mail  running       -       -       -       -       -
      all  waiting  13.5µs   304ns  38.5µs  40.7µs  40.9µs
      all  running  1.23ms  1.18ms  1.28ms  1.31ms  1.31ms

  worker    state  cpu  tasks  forks  steals  failed steals  parks   busy
       0   active    3    900    500       2             30     50     2s
       1  retired    -    106      0      10              4      6  345ms
     all                         500      12             34     56  2.35s`
	assert.Equal(t, want, busySnapshot().String())
}

func TestNamesCannotDisturbTheTables(t *testing.T) {
	lines := strings.Count(busySnapshot().String(), "\n")
	for _, name := range []string{"", "all", "a\tb", "a\nb", "\x1b[2J", "\xff", "\u202eabc"} {
		s := busySnapshot()
		s.Name, s.Queues[1].Name = name, name
		text := s.String()
		assert.Equal(t, 4, strings.Count(text, strconv.Quote(name)), "%q", name)
		assert.Equal(t, lines, strings.Count(text, "\n"), "%q", name)
	}
}

// stuckSnapshot has a full priority, started tasks and a tenant, which are all given the name.
func stuckSnapshot(name string) stats.Snapshot {
	return stats.Snapshot{
		SuspendedWorkers: 31, BlockedWorkers: 30, InLine: 4, Producers: 5, Shed: 6, Expired: 7,
		Queues: []stats.Queue{{
			Name: "mail", Size: 32, Full: true, Shed: 6, Expired: 7, Time: time.Minute, Oldest: 20 * time.Second,
			Levels: []stats.Level{{Priority: "low"}, {Priority: "high", Queued: 1, Suspended: 31, Producers: 5, Full: true}},
		}},
		Running: []stats.Task{
			{ID: 9, Name: name, Queue: "mail", Tenant: name, Suspended: true, Age: 20 * time.Second},
			{Queue: "mail", Age: time.Millisecond},
		},
		Tenants: []stats.Tenant{{
			Name: name, Queue: "mail", Weight: 4, Queued: 1, Time: 3 * time.Second,
			Submitted: 72, Rejected: 253, RefusedBy: "tenant", Shed: 6, Full: true,
		}},
	}
}

func TestTablesShowWhatIsStuck(t *testing.T) {
	text := stuckSnapshot("acme").String()
	assert.Contains(t, text, "31 suspended, 30 of them blocked\n")
	assert.Contains(t, text, "0 timers, 4 in line, 5 producers\ntrouble: 0 retried, 0 panicked, 0 dropped, 6 shed, 7 expired\n")
	assert.Contains(t, text, `
  queue  time used  oldest task  dropped  shed  expired
   mail       1m0s          20s        0     6        7

  queue  priority  state  size  queued  suspended  producers
   mail      high   full    32       1         31          5

  oldest tasks  id  queue  tenant      state  age
          acme   9   mail    acme  suspended  20s
             -   -   mail       -    running  1ms

  tenant  queue  state  weight  queued  submitted  rejected  refused by  shed  canceled  time used
    acme   mail   full       4       1         72       253      tenant     6         0         3s
`)
}

func TestNamesOfTasksAndTenantsStayText(t *testing.T) {
	for _, name := range []string{"-", "a\tb\n", "\x1b[2J"} {
		assert.Equal(t, 3, strings.Count(stuckSnapshot(name).String(), strconv.Quote(name)), "%q", name)
	}
}

func TestOnlyTheTenOldestTasksArePrinted(t *testing.T) {
	s := stats.Snapshot{Running: slices.Repeat([]stats.Task{{Name: "send"}}, 100)}
	assert.Equal(t, 10, strings.Count(s.String(), "send"))
}
