package browsertest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/stats"
)

func TestHealthyRuntimeIsGreen(t *testing.T) {
	s := openScene(t)
	assert.Equal(t, "– 0 in all", s.tile("Completed/s"), "one snapshot gives no rate")
	s.pass(2, completing(1500), func(s *stats.Snapshot, q *stats.Queue) {
		q.Failed++
		s.QueueWait.Count += 100
		s.QueueWait.Buckets = []stats.Bucket{{Min: time.Millisecond, Max: 2 * time.Millisecond, Count: s.QueueWait.Count}}
	})
	assert.Equal(t, "running", s.text("#state .green"))
	assert.Empty(t, s.texts("#trouble-section, #tenants-section, #contact"))
	assert.Equal(t, "1.5k 3k in all", s.tile("Completed/s"))
	assert.Equal(t, "1.99 ms p50 1.5 ms", s.tile("Queue wait, p99"))
	assert.Equal(t, []string{"open"}, s.column("#queues", "State"))
}

func TestBusyShareComesFromTheSlots(t *testing.T) {
	s := openScene(t)
	s.pass(1, func(s *stats.Snapshot, _ *stats.Queue) {
		s.ActiveWorkers, s.Busy = 18, 2*time.Second
		s.Workers = []stats.Worker{{Active: true, Busy: time.Second}, {Active: true, Busy: time.Second}, {Retired: true}}
	})
	assert.Equal(t, "100% 2 of 2 workers active, 16 more without a slot", s.tile("Busy"))
	assert.Equal(t, []string{"100%", "100%", "0%"}, s.column("#workers", "Busy"))
}

func TestRefusalsShowAndThenPass(t *testing.T) {
	s := openScene(t)
	s.pass(1, completing(11), func(s *stats.Snapshot, q *stats.Queue) { s.Rejected, q.Rejected = 87, 87 })
	assert.Equal(t, "rejecting", s.text("#state"))
	assert.Equal(t, "rejecting default: 87 of 98 submissions rejected in the last 1 s.", s.text("#trouble"))
	assert.Equal(t, "87 87 in all", s.tile("Rejected/s"))
	assert.Equal(t, []string{"rejecting"}, s.column("#queues", "State"))
	assert.Equal(t, []string{"87 87/s"}, s.column("#queues", "Rejected"))

	s.pass(9, nothing)
	assert.Equal(t, "rejecting", s.text("#state"))
	s.pass(1, nothing)
	assert.Equal(t, "running", s.text("#state"))
	assert.Equal(t, []string{"87"}, s.column("#queues", "Rejected"))
}

func TestStandstillShows(t *testing.T) {
	s := openScene(t)
	waiting := func(s *stats.Snapshot, q *stats.Queue) { s.Producers, q.Producers, s.SuspendedWorkers = 5, 5, 18 }
	s.pass(3, waiting)
	assert.Equal(t, "running", s.text("#state"))
	s.pass(1, waiting)
	assert.Equal(t, "stalled", s.text("#state"))
	assert.Equal(t, "stalled Nothing has moved for 3 s, with 0 queued, 18 suspended and 5 producers waiting.", s.text("#trouble"))
	assert.Equal(t, "0 stalled for 3 s", s.tile("Completed/s"))
	assert.Equal(t, []string{"stalled"}, s.column("#queues", "State"))

	s.pass(1, completing(1))
	assert.Equal(t, "running", s.text("#state"))
}

func TestBlockedWorkersShowAndAPileOfThemIsAStall(t *testing.T) {
	s := openScene(t)
	blocking := func(s *stats.Snapshot, _ *stats.Queue) {
		s.BlockedWorkers, s.SuspendedWorkers = s.BlockedWorkers+2, s.SuspendedWorkers+3
		s.Workers[0].Tasks += 3
	}
	s.pass(5, blocking, completing(1))
	assert.Equal(t, "running", s.text("#state"))
	assert.Equal(t, "10 of 15 suspended workers", s.tile("Blocked"))
	assert.Contains(t, s.texts(".legend")[2], "suspended 15 blocked 10")

	s.pass(4, blocking)
	assert.Equal(t, "stalled No task has ended for 3 s, while blocked workers have grown to 18.", s.text("#trouble"))
}

func TestFullPriorityShowsWhatTakesItsRoom(t *testing.T) {
	s := openScene(t)
	s.pass(1, func(_ *stats.Snapshot, q *stats.Queue) {
		q.Full, q.Depth = true, 18
		q.Levels = []stats.Level{{Priority: "low", Queued: 1, Suspended: 31, Producers: 4, Full: true}, {Priority: "high", Queued: 17}}
	})
	assert.Equal(t, []string{"low 32 / 32 full 1 queued, 31 suspended 4 producers waiting high 17 / 32"}, s.column("#queues", "Room taken"))
	assert.Equal(t, "full default: priority low (size 32) is full, with 1 queued, 31 suspended and 4 producers waiting.", s.text("#trouble"))

	s.pass(2, func(_ *stats.Snapshot, q *stats.Queue) { q.Full, q.Depth, q.Levels = false, 0, nil })
	assert.Contains(t, s.text("#trouble"), "priority low (size 32) was full 2 s ago")
	assert.Equal(t, []string{"was full"}, s.column("#queues", "State"))
}

func TestTasksInLineShowBesideTheRoom(t *testing.T) {
	s := openScene(t)
	s.pass(1, func(_ *stats.Snapshot, q *stats.Queue) {
		q.Depth, q.InLine, q.Levels = 9, 9, []stats.Level{{Priority: "low"}}
	})
	assert.Equal(t, []string{"low 0 / 32 9 in line for a key or limit"}, s.column("#queues", "Room taken"))
}

func TestDroppedShedAndExpiredAreToldApart(t *testing.T) {
	s := openScene(t)
	s.pass(1, func(s *stats.Snapshot, q *stats.Queue) {
		q.Canceled, q.Dropped, q.Shed, q.Expired = 70, 10, 20, 30
		s.Canceled, s.Dropped, s.Shed, s.Expired = 70, 10, 20, 30
	})
	assert.Equal(t, "shedding dropping expiring", s.text("#state"))
	assert.Equal(t, "60 10 dropped, 20 shed, 30 expired", s.tile("Discarded/s"))
	assert.Equal(t, "completed 0 failed 0 timed out 0 canceled 70", s.texts(".legend")[0])
	assert.Equal(t, "rejected 0 dropped 10 shed 20 expired 30", s.texts(".legend")[1])
	for heading, want := range map[string]string{"Canceled": "70 70/s", "Dropped": "10 10/s", "Shed": "20 20/s", "Expired": "30 30/s"} {
		assert.Equal(t, []string{want}, s.column("#queues", heading))
	}
}

func TestPauseAndCloseShow(t *testing.T) {
	s := openScene(t)
	s.pass(5, func(s *stats.Snapshot, q *stats.Queue) { s.Paused, q.Paused, q.Depth = true, true, 3 })
	assert.Equal(t, "paused", s.text("#state"), "and not stalled")
	assert.Equal(t, []string{"paused"}, s.column("#queues", "State"))
	s.pass(1, func(s *stats.Snapshot, q *stats.Queue) { s.Paused, q.Paused, s.Closing = false, false, true })
	assert.Equal(t, "closing", s.text("#state"))
}

func TestStartedTasksAndTenantsAreListed(t *testing.T) {
	s := openScene(t)
	s.pass(3, inTrouble)
	assert.Equal(t, []string{
		"invoice-4711 20 s suspended default acme 7 Stack",
		"no name 1 ms running " + longName + "blue – – Stack",
	}, s.texts("#running tbody tr"))
	assert.Contains(t, s.texts("#trouble li"), "long task invoice-4711 started 20 s ago and is suspended.")
	assert.Equal(t, "20 s since it started", s.tile("Oldest task"))
	assert.Equal(t, "acme default open – 50% 0 0 0 1 4 3 s", s.text("#tenants tbody"))
	assert.Equal(t, "3 s 50%", s.column("#queues", "Time used")[0])
}

func TestQueuesInTroubleComeFirst(t *testing.T) {
	s := openScene(t)
	s.pass(1, func(s *stats.Snapshot, _ *stats.Queue) {
		for i := range 1023 {
			s.Queues = append(s.Queues, stats.Queue{Name: fmt.Sprint("q", i), Paused: i >= 1000})
		}
	})
	assert.Equal(t, "q1000", s.text("#queues tbody tr:first-child th"))
	assert.Equal(t, "queue paused", s.text("#state"))
	assert.Equal(t, "and 17 more", s.text("#trouble li:last-child"))
}

func TestQueueMadeAnewGivesNoNegativeRate(t *testing.T) {
	s := openScene(t)
	s.pass(12, inTrouble, completing(100))
	s.pass(1, func(_ *stats.Snapshot, q *stats.Queue) {
		*q = stats.Queue{Name: q.Name, Completed: 1, Time: time.Second}
	})
	assert.NotRegexp(t, `\s-\d|NaN|undefined`, s.text("main"))
	assert.Contains(t, s.column("#queues", "Completed"), "1")
}

func TestNamesStayText(t *testing.T) {
	const markup = `</script><img src=x>`
	s := openScene(t)
	s.pass(1, func(s *stats.Snapshot, q *stats.Queue) {
		s.Name, q.Name, q.Paused = markup, markup, true
		s.Running = []stats.Task{{Name: markup, Queue: markup, Tenant: markup, Age: time.Hour}}
		s.Tenants = []stats.Tenant{{Name: markup, Queue: markup}}
	})
	assert.Len(t, s.texts("bdi"), 9)
	for _, name := range s.texts("bdi") {
		assert.Equal(t, markup, name)
	}
	assert.Zero(t, eval[int](s.tab, "document.images.length"))
}
