package helpers

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// A Cause keeps the error that explains why some work stopped: the first one
// recorded. An error that merely reports the end of the work's context stands
// for the context's own cause, and yields to any other. So a callback that
// cancels the context and then fails is not hidden by a sibling that noticed
// the cancellation first.
//
// Its methods are safe for concurrent use.
type Cause struct {
	ctx context.Context

	mu    sync.Mutex
	err   error
	final bool // err is more than a report of the context's end
}

// NewCause returns a Cause for work that runs under ctx.
func NewCause(ctx context.Context) *Cause { return &Cause{ctx: ctx} }

// Failed records err and returns true, unless err is nil.
func (c *Cause) Failed(err error) bool {
	if err != nil {
		c.record(err)
	}
	return err != nil
}

// Canceled records the context's end and returns true, if it has ended.
func (c *Cause) Canceled() bool {
	return c.Failed(c.ctx.Err())
}

// Err returns the root error, or nil if none was recorded.
func (c *Cause) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *Cause) record(err error) {
	ended := c.ctx.Err()
	final := ended == nil || !errors.Is(err, ended)
	if !final {
		err = causeOf(c.ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil || (final && !c.final) {
		c.err, c.final = err, final
	}
}

// causeOf returns an error that matches both the Err and the [context.Cause] of a
// context that has ended.
func causeOf(ctx context.Context) error {
	err, why := ctx.Err(), context.Cause(ctx)
	if errors.Is(why, err) {
		return why
	}
	return fmt.Errorf("%w: %w", err, why)
}
