package runtime

import (
	"fmt"
	"strings"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/spec"
)

// A Policy chooses which priority's task starts next. Within a priority, queues
// take turns by their weights.
type Policy int

const (
	// Weighted starts High, Normal and Low tasks in the ratio 5:3:2. Immediate
	// tasks go first, but after 32 in a row one other task has a turn.
	Weighted = Policy(admit.Weighted)
	// Strict starts a task only if none of a higher priority waits, so low ones may starve.
	Strict = Policy(admit.Strict)
	// RoundRobin gives each priority one turn in a round.
	RoundRobin = Policy(admit.RoundRobin)
	// Ageing starts the task that has waited longest, counting each priority
	// above Low as Config.AgeStep of waiting. It takes a lock for each task.
	Ageing = Policy(admit.Ageing)
	// Fair is Weighted, but priorities and queues share the workers' time, not
	// starts. So long tasks cannot crowd out short ones. It takes a lock for each task.
	Fair = Policy(admit.Fair)
)

var policies = spec.NewEnum("policy", Weighted, "weighted", "strict", "round-robin", "ageing", "fair")

// String returns the policy's name.
func (p Policy) String() string { return policies.Name(p) }

// MarshalText returns the policy's name.
func (p Policy) MarshalText() ([]byte, error) { return policies.Marshal(p) }

// UnmarshalText accepts a policy's name in any letter case.
func (p *Policy) UnmarshalText(text []byte) error { return policies.Unmarshal(p, text) }

// Overflow says what becomes of a task from outside when its queue is full.
// Whatever it says, a task that submits another neither waits nor is refused,
// except by TryGo.
type Overflow int

const (
	// Wait makes the producer wait for room, in order of arrival. If blocked or deferred
	// tasks hold all the room and nothing moves, it gets in after a second or more, in case
	// they are waiting for it. With the context of a running task it then gets in at once.
	Wait Overflow = iota
	// Refuse fails with [ErrQueueFull].
	Refuse
	// DropOldest cancels the outside task that has waited longest at that priority, with
	// task.ErrDropped. If there is none, because children or suspended or deferred tasks
	// take up the room, it refuses. Only a serial queue drops a task's children too.
	DropOldest
	// Unbounded accepts the task. Only memory bounds the queue.
	Unbounded
)

var overflows = spec.NewEnum("overflow", Wait, "wait", "refuse", "drop-oldest", "unbounded")

// String returns the action's name.
func (o Overflow) String() string { return overflows.Name(o) }

// MarshalText returns the action's name.
func (o Overflow) MarshalText() ([]byte, error) { return overflows.Marshal(o) }

// UnmarshalText accepts an action's name in any letter case.
func (o *Overflow) UnmarshalText(text []byte) error { return overflows.Unmarshal(o, text) }

// A Duration is a [time.Duration] that is written as text, such as "30s".
type Duration time.Duration

// String formats d as time.Duration does.
func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText returns d.String().
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText accepts what [time.ParseDuration] does, in any letter case.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(string(text))))
	if err != nil {
		return fmt.Errorf(`pilfer: want a duration such as "30s" or "250ms": %w`, err)
	}
	*d = Duration(parsed)
	return nil
}
