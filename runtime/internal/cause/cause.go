// Package cause picks the root error of work that several goroutines share.
package cause

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// A Root keeps the error that explains why some work stopped: the first one
// recorded. An error that merely reports the end of the work's context stands
// for the context's own cause, and yields to any other. So a callback that
// cancels the context and then fails is not hidden by a sibling that noticed
// the cancellation first.
//
// Its methods are safe for concurrent use.
type Root struct {
	ctx context.Context

	mu    sync.Mutex
	err   error
	final bool // err is more than a report of the context's end
}

// New returns a Root for work that runs under ctx.
func New(ctx context.Context) *Root { return &Root{ctx: ctx} }

// Failed records err and returns true, unless err is nil.
func (r *Root) Failed(err error) bool {
	if err != nil {
		r.record(err)
	}
	return err != nil
}

// Canceled records the context's end and returns true, if it has ended.
func (r *Root) Canceled() bool {
	return r.Failed(r.ctx.Err())
}

// Err returns the root error, or nil if none was recorded.
func (r *Root) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

func (r *Root) record(err error) {
	ended := r.ctx.Err()
	final := ended == nil || !errors.Is(err, ended)
	if !final {
		err = of(r.ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil || (final && !r.final) {
		r.err, r.final = err, final
	}
}

// of returns an error that matches both the Err and the [context.Cause] of a
// context that has ended.
func of(ctx context.Context) error {
	err, why := ctx.Err(), context.Cause(ctx)
	if errors.Is(why, err) {
		return why
	}
	return fmt.Errorf("%w: %w", err, why)
}
