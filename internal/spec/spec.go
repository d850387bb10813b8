// Package spec is the inside of what users specify: the sum of a task's options, which
// package task writes and the runtime reads, and the words for the values of a setting.
package spec

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/pilfer/pilfer/internal/future"
)

// A Spec is the sum of a task's options. The zero value is a plain task.
type Spec struct {
	Name       string
	Priority   int
	Key        string
	Tenant     string
	Weight     int // of Tenant
	MaxWait    time.Duration
	HasMaxWait bool
	Delay      time.Duration
	Start      time.Time // in place of Delay, if not zero
	Period     time.Duration
	Timeout    time.Duration
	Retry      *Retry
	After      []*future.Cell
}

// An Option changes a Spec, or is an error. Its fields are hidden because
// task.Option is defined as it.
type Option struct {
	apply func(s *Spec, text string, number int64)
	// The arguments of apply, which spare the common options a closure.
	text   string
	number int64
	err    error
}

// Set returns an Option that calls apply.
func Set(apply func(*Spec)) Option {
	return Option{apply: func(s *Spec, _ string, _ int64) { apply(s) }}
}

// With returns an Option that calls apply with text and number.
func With(apply func(*Spec, string, int64), text string, number int64) Option {
	return Option{apply: apply, text: text, number: number}
}

// Invalid returns an Option that makes a submission fail with err.
func Invalid(err error) Option { return Option{err: err} }

// Apply adds o to s.
func (s *Spec) Apply(o Option) error {
	if o.apply != nil {
		o.apply(s, o.text, o.number)
	}
	return o.err
}

// Retry is a validated task.Retry, with its defaults filled in.
type Retry struct {
	Attempts            int
	Backoff, MaxBackoff time.Duration
	Jitter              float64
	Demote              bool
	If                  func(error) bool
	OnFailure           func(error)
}

// Wait returns the backoff after the given number of failed attempts.
func (r *Retry) Wait(failed int) time.Duration {
	wait := r.MaxBackoff
	if doublings := failed - 1; r.Backoff <= math.MaxInt64>>doublings {
		wait = min(r.Backoff<<doublings, wait)
	}
	// Halving first keeps the product of a huge wait within range.
	return wait - 2*time.Duration(rand.Float64()*r.Jitter*float64(wait/2))
}
