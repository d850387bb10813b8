package runtime

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pilfer/pilfer/affinity"
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/task"
)

// Config is the settings of a [Runtime]. The zero value is a good runtime, and
// a zero field takes its default.
//
// It loads from JSON by the standard decoder, with policies and durations as
// words: {"workers": 4, "policy": "strict", "idleTimeout": "30s"}.
type Config struct {
	_ [0]func()

	// Name tells runtimes apart in metrics and profiles. The default is "pilfer".
	Name string `json:"name,omitempty"`

	// Workers is how many tasks compute at once, at most 4,096. The default is the
	// number of CPUs if they are listed, and else GOMAXPROCS, whose changes it follows.
	// Leave it so unless you want a cap: see MaxWorkers.
	Workers int `json:"workers,omitempty"`

	// MaxWorkers is how many workers there may be, blocked ones included. Up to that
	// number, a worker whose task blocks on a channel, a lock or I/O is replaced. By
	// default there is no limit if Workers is left at its default too, and otherwise it
	// is Workers, so that a number named there is a cap. Tasks in [Blocking] or in a
	// Wait are not counted.
	//
	// The workers that are left over when blocked tasks end exit after IdleTimeout, by
	// default a second, without work. A few goroutines for each worker are kept for good.
	MaxWorkers  int      `json:"maxWorkers,omitempty"`
	IdleTimeout Duration `json:"idleTimeout,omitempty"`

	// QueueSize bounds the tasks that wait to start, for each priority. Started tasks
	// that block or wait count too, beyond one for each worker. The default is 4,096
	// and the limit 16,777,216. Overflow says what becomes of one more.
	QueueSize int      `json:"queueSize,omitempty"`
	Overflow  Overflow `json:"overflow,omitempty"`

	// MaxDelay and TenantSize are those of [QueueConfig], for the runtime's own queue.
	MaxDelay   Duration `json:"maxDelay,omitempty"`
	TenantSize int      `json:"tenantSize,omitempty"`

	// MaxDeferred bounds the tasks that wait for a time, a dependency, a key or a
	// group's limit, in all queues together. The default is 1,048,576.
	MaxDeferred int `json:"maxDeferred,omitempty"`

	// Policy chooses among the priorities. Under Ageing, a wait of AgeStep, by
	// default 100 ms, is worth one priority.
	Policy  Policy   `json:"policy,omitempty"`
	AgeStep Duration `json:"ageStep,omitempty"`

	// Pin ties each worker to one CPU, on Linux. The CPUs are used in the order
	// listed, which needs Pin; by default they are those that the process is
	// allowed, physical cores first.
	Pin  bool  `json:"pin,omitempty"`
	CPUs []int `json:"cpus,omitempty"`

	// OnPanic is told of each task that panics, before the task's future
	// resolves. The default logs the value and the stack through log/slog.
	OnPanic func(*task.PanicError) `json:"-"`

	// Observer, unless nil, is told of each step in each task's life, on the
	// goroutine that takes the step. It must be quick and safe for concurrent
	// use, and must not wait for the runtime. It makes Go as costly as Submit.
	// See [task.LogEvents].
	Observer func(task.Event) `json:"-"`

	// Around, unless nil, wraps each attempt, on its goroutine. e is its Started event.
	// The task and its forks see the context given to run, which should be derived from
	// ctx, and what Around returns is the attempt's error. It makes Go as costly as Submit.
	// To cancel that context on return is to cancel the children that outlive the task.
	//
	// A panic or Goexit in the task unwinds through Around, and one in Around is the
	// task's. run calls the task only the first time, and only on that goroutine;
	// otherwise it returns an error. If Around returns nil although the task has not
	// returned, the task fails.
	Around func(ctx context.Context, e task.Event, run func(context.Context) error) error `json:"-"`
}

const (
	// maxWorkers keeps a pinned runtime well within Go's 10,000 threads.
	maxWorkers = sched.MostSlots

	// A queued task takes 32 bytes or more, so the limit is at least 512 MB.
	defaultQueueSize = 4096
	maxQueueSize     = 1 << 24

	// A deferred task takes some 700 bytes, and only while it exists.
	defaultMaxDeferred = 1 << 20
	maxMaxDeferred     = 1 << 30

	// A worker is cheap to add again, so it need not be kept long.
	defaultIdleTimeout = time.Second

	// A Low task then waits at most 0.3 s longer than an Immediate one.
	defaultAgeStep = 100 * time.Millisecond
)

// RegisterFlags defines a flag on fs for each setting, named prefix and then
// workers, queue-size and so on. The present values are the defaults.
func (c *Config) RegisterFlags(fs *flag.FlagSet, prefix string) {
	fs.StringVar(&c.Name, prefix+"name", c.Name, "the runtime's `name` in metrics and profiles")
	fs.IntVar(&c.Workers, prefix+"workers", c.Workers, "`number` of tasks that run at once (0: GOMAXPROCS, and blocked workers are replaced)")
	fs.IntVar(&c.MaxWorkers, prefix+"max-workers", c.MaxWorkers, "replace blocked workers up to this `number` in all (0: workers, or no limit)")
	fs.TextVar(&c.IdleTimeout, prefix+"idle-timeout", c.IdleTimeout, "remove added workers after this `time` without work (0s: 1s)")
	fs.IntVar(&c.QueueSize, prefix+"queue-size", c.QueueSize, "`number` of tasks that may wait at each priority (0: 4096)")
	fs.TextVar(&c.Overflow, prefix+"overflow", c.Overflow, "`action` on a full queue: wait, refuse, drop-oldest or unbounded")
	fs.TextVar(&c.MaxDelay, prefix+"max-delay", c.MaxDelay, "shed outside tasks that have waited this `time` to start (0s: never)")
	fs.IntVar(&c.TenantSize, prefix+"tenant-size", c.TenantSize, "`number` of one tenant's tasks that may wait at each priority (0: an eighth of the queue)")
	fs.IntVar(&c.MaxDeferred, prefix+"max-deferred", c.MaxDeferred, "`number` of tasks that may wait for a time, a dependency or a key (0: 1048576)")
	fs.TextVar(&c.Policy, prefix+"policy", c.Policy, "`order` among priorities: weighted, strict, fair, round-robin or ageing")
	fs.TextVar(&c.AgeStep, prefix+"age-step", c.AgeStep, "under ageing, the `time` waited that is worth one priority (0s: 100ms)")
	fs.BoolVar(&c.Pin, prefix+"pin", c.Pin, "pin each worker to a CPU (Linux)")
	fs.Func(prefix+"cpus", "`list` of CPUs to pin to, in order of use, such as 8,0-3", c.setCPUs)
}

// setCPUs takes each CPU where list first names it. ParseCPUList sorts, so it
// only checks the whole and expands the items.
func (c *Config) setCPUs(list string) error {
	if _, err := affinity.ParseCPUList(list); err != nil {
		return err
	}
	c.CPUs = nil
	seen := map[int]bool{}
	for item := range strings.SplitSeq(list, ",") {
		cpus, _ := affinity.ParseCPUList(item)
		for _, cpu := range cpus {
			if !seen[cpu] {
				seen[cpu], c.CPUs = true, append(c.CPUs, cpu)
			}
		}
	}
	return nil
}

// resolve returns c with its defaults filled in, but for Workers and
// MaxWorkers, or all that is wrong with it.
func (c Config) resolve() (Config, error) {
	check := checker{of: "Config"}
	check.text("Name", c.Name)
	check.count("Workers", c.Workers, maxWorkers)
	check.count("MaxWorkers", c.MaxWorkers, maxWorkers)
	check.count("QueueSize", c.QueueSize, maxQueueSize)
	check.count("TenantSize", c.TenantSize, maxQueueSize)
	check.count("MaxDeferred", c.MaxDeferred, maxMaxDeferred)
	check.duration("IdleTimeout", c.IdleTimeout)
	check.duration("MaxDelay", c.MaxDelay)
	check.duration("AgeStep", c.AgeStep)
	check.field("Overflow", overflows.Check(c.Overflow))
	check.field("Policy", policies.Check(c.Policy))
	if 0 < c.MaxWorkers && c.MaxWorkers < c.Workers {
		check.field("MaxWorkers", fmt.Errorf("%d is below Workers, %d", c.MaxWorkers, c.Workers))
	}

	c.CPUs = c.chooseCPUs(&check)
	c.Name = cmp.Or(c.Name, "pilfer")
	c.QueueSize = cmp.Or(c.QueueSize, defaultQueueSize)
	c.MaxDeferred = cmp.Or(c.MaxDeferred, defaultMaxDeferred)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, Duration(defaultIdleTimeout))
	c.AgeStep = cmp.Or(c.AgeStep, Duration(defaultAgeStep))
	if c.OnPanic == nil {
		c.OnPanic = logPanic
	}
	return c, check.err
}

// engineConfig translates the result of resolve. listedCPUs is how many the user has listed.
func (c Config) engineConfig(listedCPUs int) engine.Config {
	workers := sched.Config{Slots: c.Workers, MaxSlots: c.MaxWorkers, IdleTimeout: time.Duration(c.IdleTimeout)}
	if c.Pin {
		workers.Pinning = sched.PinTo(c.CPUs, func(cpu int, err error) { slog.Warn("pilfer: a worker runs unpinned", "cpu", cpu, "error", err) })
	}
	if c.Workers == 0 {
		workers.Follow = func() int { return min(cmp.Or(listedCPUs, runtime.GOMAXPROCS(0)), cmp.Or(c.MaxWorkers, maxWorkers)) }
		workers.Slots = workers.Follow()
	}
	return engine.Config{
		Name: c.Name, Sched: workers, Policy: admit.Policy(c.Policy), AgeStep: time.Duration(c.AgeStep), MaxDeferred: c.MaxDeferred,
		Main:    QueueConfig{Name: mainQueue, Overflow: c.Overflow, MaxDelay: c.MaxDelay, TenantSize: c.TenantSize}.engineConfig(c.QueueSize),
		OnPanic: c.OnPanic, Observer: c.Observer, Around: c.Around,
	}
}

// chooseCPUs returns the CPUs that workers are pinned to, in order.
func (c *Config) chooseCPUs(check *checker) []int {
	if !c.Pin {
		if len(c.CPUs) > 0 {
			check.field("CPUs", errors.New("CPUs are listed but Pin is not set"))
		}
		return nil
	}
	allowed, err := affinity.Allowed()
	if err != nil {
		check.field("Pin", err)
		return nil
	}
	if len(c.CPUs) == 0 {
		return affinity.Spread(allowed)
	}
	if slices.ContainsFunc(c.CPUs, func(cpu int) bool { return !slices.Contains(allowed, cpu) }) {
		check.field("CPUs", checkPermitted(c.CPUs)) // they may be set aside, as by isolcpus
	}
	return slices.Clone(c.CPUs)
}

func checkPermitted(cpus []int) error {
	permitted, err := affinity.Permitted()
	if i := slices.IndexFunc(cpus, func(cpu int) bool { return !slices.Contains(permitted, cpu) }); err == nil && i >= 0 {
		return fmt.Errorf("CPU %d is outside the set that the kernel permits, %v", cpus[i], permitted)
	}
	return err
}

// A checker collects what is wrong with the fields of a struct.
type checker struct {
	of  string
	err error
}

func (c *checker) field(name string, err error) {
	if err != nil {
		c.err = errors.Join(c.err, fmt.Errorf("pilfer: %s.%s: %w", c.of, name, err))
	}
}

func (c *checker) count(name string, n, limit int) {
	if n < 0 || n > limit {
		c.field(name, fmt.Errorf("%d is outside the range 0 to %d", n, limit))
	}
}

// maxDuration leaves room to multiply a setting without overflow.
const maxDuration = 365 * 24 * time.Hour

func (c *checker) duration(name string, d Duration) {
	if d < 0 || d > Duration(maxDuration) {
		c.field(name, fmt.Errorf("%v is outside the range 0s to %v", d, maxDuration))
	}
}

func (c *checker) text(name, s string) {
	if !utf8.ValidString(s) {
		c.field(name, fmt.Errorf("%q is not valid UTF-8", s))
	}
}
