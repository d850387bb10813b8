package stats

import "time"

// A Snapshot describes a runtime at about one moment. Its parts are read one
// after another while tasks run, so they add up exactly only at rest, when
// Submitted = Completed + Failed + Canceled + TimedOut. Counters never go
// backwards. The task counters and histograms are the sums over Queues and the
// queues that have been closed.
type Snapshot struct {
	_ [0]func()

	Name    string        `json:"name"`
	Started time.Time     `json:"started"` // when the runtime was made; tells one process from the next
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
	Dropped   uint64 `json:"dropped"`  // to make room; part of Canceled, but for skipped runs of periodic tasks
	Shed      uint64 `json:"shed"`     // not started within MaxDelay; likewise
	Expired   uint64 `json:"expired"`  // ended by their context's deadline; part of Canceled

	Depth         int `json:"depth"`         // tasks that are ready and have not started
	InLine        int `json:"inLine"`        // those of them that wait for a key or a group's limit
	PeakDepth     int `json:"peakDepth"`     // the highest Depth of any one queue; sampled
	Deferred      int `json:"deferred"`      // tasks that wait for a time, a dependency, a key or a group's limit
	PendingTimers int `json:"pendingTimers"` // delays, backoffs and timeouts in the wheel
	Producers     int `json:"producers"`     // callers from outside that wait for room now

	// ActiveWorkers are running or looking for work. Callers of Do count too, so there
	// can be more of them than the runtime has workers.
	ActiveWorkers    int `json:"activeWorkers"`
	IdleWorkers      int `json:"idleWorkers"`
	SuspendedWorkers int `json:"suspendedWorkers"` // started tasks and halves that wait while others run in their place
	BlockedWorkers   int `json:"blockedWorkers"`   // those of them that blocked without saying so, and were replaced

	Forks        uint64        `json:"forks"`
	Steals       uint64        `json:"steals"`
	FailedSteals uint64        `json:"failedSteals"`
	Parks        uint64        `json:"parks"`
	Busy         time.Duration `json:"busyNs"`

	QueueWait Histogram `json:"queueWait"` // from ready to started; sampled
	RunTime   Histogram `json:"runTime"`   // of one attempt; sampled

	Queues  []Queue  `json:"queues"` // the runtime's own first, named "default"
	Workers []Worker `json:"workers"`
	Running []Task   `json:"running"` // the 100 oldest started tasks, oldest first

	// Tenants are the 10 with the most Time, and the 10 that have lately had the most tasks
	// refused or shed, in the order of their Time.
	Tenants []Tenant `json:"tenants"`
}

// Queue is one queue's part of a [Snapshot], whose fields explain these.
type Queue struct {
	_ [0]func()

	Name   string `json:"name"`
	Size   int    `json:"size"`   // the bound for each priority; 0 if unbounded
	Paused bool   `json:"paused"` // by itself or with the runtime
	Full   bool   `json:"full"`   // some priority has no room for outside work

	TenantSize int `json:"tenantSize"` // the bound for one tenant at each priority; 0 if unbounded

	// External marks a bound that a program keeps in front of its runtime, such as
	// one on uploads, and appends to a snapshot so that the live page shows it. It
	// is no part of the totals, and the liveness check ignores it.
	External bool `json:"external,omitempty"`

	Submitted uint64 `json:"submitted"`
	Completed uint64 `json:"completed"`
	Failed    uint64 `json:"failed"`
	Canceled  uint64 `json:"canceled"`
	TimedOut  uint64 `json:"timedOut"`
	Rejected  uint64 `json:"rejected"`
	Retried   uint64 `json:"retried"`
	Panicked  uint64 `json:"panicked"`
	Dropped   uint64 `json:"dropped"`
	Shed      uint64 `json:"shed"`
	Expired   uint64 `json:"expired"`

	Depth     int `json:"depth"`
	InLine    int `json:"inLine"`
	PeakDepth int `json:"peakDepth"`
	Producers int `json:"producers"`

	// Time is the workers' time that its tasks have used, a counter. It is
	// estimated from samples unless the policy is Fair.
	Time   time.Duration `json:"timeNs"`
	Oldest time.Duration `json:"oldestNs"` // the Age of its oldest started task; 0 if there is none

	QueueWait Histogram `json:"queueWait"`
	RunTime   Histogram `json:"runTime"`

	Levels []Level `json:"levels"` // one for each priority that has been used
}

// A Level is one priority of a [Queue]. Each has the queue's Size to itself, and
// Queued and Suspended are what takes that room.
type Level struct {
	_ [0]func()

	Priority  string `json:"priority"`  // as task.Priority prints
	Queued    int    `json:"queued"`    // tasks that have not started
	Suspended int    `json:"suspended"` // started tasks that are blocked or waiting, and hold room
	Producers int    `json:"producers"` // callers from outside that wait for room now
	Full      bool   `json:"full"`      // there is no room for outside work
}

// A Task is a task that has started and not ended. Its goroutine has the pprof
// labels pilfer.runtime and pilfer.queue, and pilfer.task and pilfer.tenant if
// it has a name and a tenant.
type Task struct {
	ID        uint64        `json:"id"` // 0 for a function given to Go, which has no name either
	Name      string        `json:"name"`
	Queue     string        `json:"queue"`
	Tenant    string        `json:"tenant"`
	Suspended bool          `json:"suspended"` // it is blocked or waiting, and others run in its place
	Age       time.Duration `json:"ageNs"`     // since this attempt started
	Goroutine uint64        `json:"goroutine"` // its number in a goroutine dump; 0 if that is not known
}

// A Tenant is one tenant of one queue. It is remembered for a minute after its
// last task or refusal. Its counters start again from zero if it returns after
// it has been forgotten.
type Tenant struct {
	_ [0]func()

	Name   string        `json:"name"`
	Queue  string        `json:"queue"`
	Weight int           `json:"weight"`
	Queued int           `json:"queued"` // tasks that have not started
	Time   time.Duration `json:"timeNs"` // the workers' time that its tasks have used

	Submitted uint64 `json:"submitted"` // accepted
	Rejected  uint64 `json:"rejected"`  // refused for want of room, by a context or by shutdown
	Shed      uint64 `json:"shed"`      // accepted, but not started within MaxDelay
	Canceled  uint64 `json:"canceled"`  // accepted, and ended canceled: shed, say, or given up by its caller

	// Full says that the tenant is at a bound of its own, so that its next task
	// may be refused even though the queue has room.
	Full bool `json:"full"`

	// RefusedBy names the bound behind its last refusal for want of room: "tenant"
	// for one of its own, "queue" for the queue's size, "deferred" for MaxDeferred, or
	// "key" for the line of a key. It is empty if there has been none.
	RefusedBy string `json:"refusedBy"`
}

// Worker is one worker's part of a [Snapshot]. It stands for one of the places in which
// a task can run, whichever goroutines have filled it. Tasks and Forks trail a busy
// worker by about 100 µs, and by longer while its task blocks. The Snapshot's sums also
// hold the work that was done in no such place, as by the callers of Do.
type Worker struct {
	_ [0]func()

	CPU     int  `json:"cpu"` // the CPU it is pinned to, or -1
	Active  bool `json:"active"`
	Retired bool `json:"retired"` // removed by a resize; listed for its counters

	Tasks        uint64        `json:"tasks"` // attempts started
	Forks        uint64        `json:"forks"`
	Steals       uint64        `json:"steals"`
	FailedSteals uint64        `json:"failedSteals"` // rounds over the other workers that found nothing to steal
	Parks        uint64        `json:"parks"`
	Busy         time.Duration `json:"busyNs"` // time not asleep
}
