package stats

import "time"

// A Snapshot describes a runtime at about one moment. Its parts are read one
// after another while tasks run, so they add up exactly only at rest, when
// Submitted = Completed + Failed + Canceled + TimedOut. Counters never go
// backwards. The task counters and histograms are the sums over Queues.
type Snapshot struct {
	_ [0]func()

	Name    string        `json:"name"`
	Uptime  time.Duration `json:"uptimeNs"`
	Paused  bool          `json:"paused"`
	Closing bool          `json:"closing"` // Shutdown has been called

	Submitted uint64 `json:"submitted"` // accepted
	Completed uint64 `json:"completed"`
	Failed    uint64 `json:"failed"` // by error, panic or Goexit
	Canceled  uint64 `json:"canceled"`
	TimedOut  uint64 `json:"timedOut"`
	Rejected  uint64 `json:"rejected"` // refused for want of room, by a context or by shutdown
	Retried   uint64 `json:"retried"`  // attempts after the first
	Panicked  uint64 `json:"panicked"` // part of Failed
	Dropped   uint64 `json:"dropped"`  // to make room; part of Canceled

	Depth         int `json:"depth"`         // tasks in the queues now
	PeakDepth     int `json:"peakDepth"`     // the highest Depth of any one queue; sampled
	Deferred      int `json:"deferred"`      // tasks that wait for a time, a dependency or a group's limit
	PendingTimers int `json:"pendingTimers"` // delays, backoffs and timeouts in the wheel

	ActiveWorkers    int `json:"activeWorkers"` // running or looking for work
	IdleWorkers      int `json:"idleWorkers"`
	SuspendedWorkers int `json:"suspendedWorkers"` // started tasks and halves that have lent their slot

	Forks        uint64        `json:"forks"`
	Steals       uint64        `json:"steals"`
	FailedSteals uint64        `json:"failedSteals"`
	Parks        uint64        `json:"parks"`
	Busy         time.Duration `json:"busyNs"`

	QueueWait Histogram `json:"queueWait"` // from ready to started; sampled
	RunTime   Histogram `json:"runTime"`   // of one attempt; sampled

	Queues  []Queue  `json:"queues"` // the runtime's own first, named "default"
	Workers []Worker `json:"workers"`
}

// Queue is one queue's part of a [Snapshot], whose fields explain these.
type Queue struct {
	_ [0]func()

	Name   string `json:"name"`
	Size   int    `json:"size"`   // the bound for each priority; 0 if unbounded
	Paused bool   `json:"paused"` // by itself or with the runtime
	Full   bool   `json:"full"`   // some priority has no room for outside work

	Submitted uint64 `json:"submitted"`
	Completed uint64 `json:"completed"`
	Failed    uint64 `json:"failed"`
	Canceled  uint64 `json:"canceled"`
	TimedOut  uint64 `json:"timedOut"`
	Rejected  uint64 `json:"rejected"`
	Retried   uint64 `json:"retried"`
	Panicked  uint64 `json:"panicked"`
	Dropped   uint64 `json:"dropped"`

	Depth     int `json:"depth"`
	PeakDepth int `json:"peakDepth"`

	QueueWait Histogram `json:"queueWait"`
	RunTime   Histogram `json:"runTime"`
}

// Worker is one worker's part of a [Snapshot]. A worker here is a slot, the
// right to run, whichever goroutines have held it. Tasks and Forks trail a busy
// worker by about a millisecond. The Snapshot's sums also hold the work that
// was done without a slot.
type Worker struct {
	_ [0]func()

	CPU     int  `json:"cpu"` // the CPU it is pinned to, or -1
	Active  bool `json:"active"`
	Retired bool `json:"retired"` // removed by a resize; listed for its counters

	Tasks        uint64        `json:"tasks"` // attempts started
	Forks        uint64        `json:"forks"`
	Steals       uint64        `json:"steals"`
	FailedSteals uint64        `json:"failedSteals"` // rounds over the victims that found nothing
	Parks        uint64        `json:"parks"`
	Busy         time.Duration `json:"busyNs"` // time not asleep
}
