//go:build !race || pilfer_unchecked

package runtime

import "github.com/pilfer/pilfer/internal/sched"

// Without the checks for misuse a *Worker is the scheduler's own, and all of this
// compiles to nothing. See lease_race.go.
type lease = sched.Worker

func (w *Worker) core() *sched.Worker { return (*sched.Worker)(w) }

func enterTask(c *sched.Worker) *Worker { return (*Worker)(c) }
func enterHalf(c *sched.Worker) *Worker { return (*Worker)(c) }
func (*Worker) leave()                  {}

func (*Worker) enterPhase(phase) phase { return inOwnCall }
