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
	Period     time.Duration
	Timeout    time.Duration
	Start      time.Time // in place of Delay, if not zero
	Retry      *Retry
	After      []*future.Cell
}

// An Option sets one thing in a Spec, or is an error. It is data and not a function, so that
// the Spec can stay on the submitter's stack. Its fields are hidden because task.Option is defined as it.
type Option struct {
	_       [0]func()
	setting Setting
	text    string
	number  int64
	more    *More
	err     error
}

// A Setting is what an Option sets.
type Setting uint8

// The Settings are named after the fields of Spec. Tenant has its weight as the number.
const (
	SetName Setting = iota + 1
	SetPriority
	SetKey
	SetTenant
	SetMaxWait
	SetDelay
	SetPeriod
	SetTimeout

	SetStart
	SetRetry
	AddAfter
)

// With returns an Option for a Setting up to SetTimeout.
func With[N ~int | ~int8 | ~int64](setting Setting, text string, number N) Option {
	return Option{setting: setting, text: text, number: int64(number)}
}

// More has the values that are neither text nor a number.
type More struct {
	Start time.Time
	Retry *Retry
	After []*future.Cell
}

// From returns an Option for a later Setting.
func From(setting Setting, more More) Option { return Option{setting: setting, more: &more} }

// Invalid returns an Option that makes a submission fail with err.
func Invalid(err error) Option { return Option{err: err} }

// Apply adds o to s.
func (s *Spec) Apply(o Option) error {
	switch d := time.Duration(o.number); o.setting {
	case SetName:
		s.Name = o.text
	case SetPriority:
		s.Priority = int(o.number)
	case SetKey:
		s.Key = o.text
	case SetTenant:
		s.Tenant, s.Weight = o.text, int(o.number)
	case SetMaxWait:
		s.MaxWait, s.HasMaxWait = d, true
	case SetDelay:
		s.Delay, s.Start = d, time.Time{}
	case SetPeriod:
		s.Period = d
	case SetTimeout:
		s.Timeout = d
	case SetStart:
		s.Delay, s.Start = 0, o.more.Start
	case SetRetry:
		s.Retry = o.more.Retry
	case AddAfter:
		s.After = append(s.After, o.more.After...)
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
