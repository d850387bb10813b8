package task

import (
	"fmt"
	"time"

	"github.com/pilfer/pilfer/internal/spec"
)

// Retry says how often and how soon a task that returns an error or times out
// is tried again. Panics and cancellation are never retried. Attempts never
// overlap, and between them the task holds no worker. If the next attempt could only
// begin after the context's deadline, the task ends at once with its last error.
type Retry struct {
	_ [0]func()

	// Attempts is the most that are made, the first included. It is at least 1.
	Attempts int

	// Backoff is the wait before the second attempt. It doubles for each further
	// one, up to MaxBackoff, whose default is a minute or Backoff if that is longer.
	Backoff, MaxBackoff time.Duration

	// Jitter, from 0 to 1, shortens each wait by a random fraction of at most
	// that, so that tasks which failed together do not return together.
	Jitter float64

	// Demote queues further attempts one priority lower than the first.
	Demote bool

	// If, unless nil, says whether an error is worth another attempt.
	If func(error) bool

	// OnFailure, unless nil, gets the error of a task that has failed or timed
	// out for good, before its future resolves.
	OnFailure func(error)
}

// defaultMaxBackoff is about where a longer wait stops sparing a service that
// is down, and only delays noticing that it is back.
const defaultMaxBackoff = time.Minute

// WithRetry tries the task again as r says.
func WithRetry(r Retry) Option {
	if err := r.check(); err != nil {
		return invalid("WithRetry", err)
	}
	if r.MaxBackoff == 0 {
		r.MaxBackoff = max(defaultMaxBackoff, r.Backoff)
	}
	retry := &spec.Retry{
		Attempts: r.Attempts, Backoff: r.Backoff, MaxBackoff: r.MaxBackoff, Jitter: r.Jitter,
		Demote: r.Demote, If: r.If, OnFailure: r.OnFailure,
	}
	return Option(spec.From(spec.SetRetry, spec.More{Retry: retry}))
}

func (r *Retry) check() error {
	switch {
	case r.Attempts < 1:
		return fmt.Errorf("field Attempts is %d; it counts the first, so must be at least 1", r.Attempts)
	case r.Backoff < 0:
		return fmt.Errorf("field Backoff is %v; it must not be negative", r.Backoff)
	case r.MaxBackoff != 0 && r.MaxBackoff < r.Backoff:
		return fmt.Errorf("field MaxBackoff is %v; it must be at least Backoff, %v", r.MaxBackoff, r.Backoff)
	case 0 <= r.Jitter && r.Jitter <= 1: // put this way round for NaN
		return nil
	default:
		return fmt.Errorf("field Jitter is %v; it must be from 0 to 1", r.Jitter)
	}
}
