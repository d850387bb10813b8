package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

const (
	// minAckWait leaves a sign of life the time to reach the server.
	minAckWait = 100 * time.Millisecond

	// pullTime is how long a request for a job lasts, and so how long a process
	// takes to stop: too short to notice.
	pullTime = 250 * time.Millisecond
)

// A worker takes jobs from a broker and runs them on a runtime.
type worker struct {
	broker  *broker
	rt      *pilfer.Runtime
	log     *slog.Logger
	compute func(*pilfer.Worker, span) (int64, error)

	running sync.RWMutex // shared by ordinary jobs; a suspect has it alone
}

// run works until ctx ends or the server is lost for good.
//
// The process's room is a number of goroutines, each of which holds one job at a
// time and does the talking for it, so that the runtime's workers only compute.
// There is one more than there are workers, to cover the trips to the server.
func (w *worker) run(ctx context.Context) error {
	room := len(w.rt.Stats().Workers) + 1
	w.log.Info("working", "room", room)

	working, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var wg sync.WaitGroup
	for range room {
		wg.Go(func() { fail(w.pull(working)) })
	}
	wg.Wait()
	w.log.Info("stopped", "jobs", w.rt.Stats().Completed)
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(working)
}

// pull lets each request run its course, and only the server ends one. The
// client drops a job that arrives for a canceled request, such as one that this
// process has just handed back, and the server would wait for it until AckWait.
func (w *worker) pull(ctx context.Context) error {
	for ctx.Err() == nil {
		var msg jetstream.Msg
		switch err := w.broker.retry(ctx, func() (err error) {
			msg, err = w.broker.consumer.Next(jetstream.FetchMaxWait(pullTime))
			return err
		}); {
		case err == nil:
			if err := w.handle(ctx, msg); err != nil {
				w.log.Warn("a job will be delivered again", "err", err)
			}
		case !errors.Is(err, nats.ErrTimeout): // which means that there was no job
			return fmt.Errorf("pulling a job: %w", err)
		}
	}
	return nil
}

// handle acknowledges msg only after its result is stored. Whatever goes wrong
// before that, up to the death of the process, the server still has the job.
func (w *worker) handle(ctx context.Context, msg jetstream.Msg) error {
	var r result
	if err := json.Unmarshal(msg.Data(), &r.Span); err != nil {
		w.log.Error("discarding a message that is no job", "subject", msg.Subject(), "err", err)
		return msg.Term()
	}
	done := make(chan struct{})
	go w.holdUntil(done, msg)
	err := w.work(ctx, msg, &r)
	close(done)
	if err != nil && ctx.Err() != nil {
		return msg.Nak() // This process is stopping: let another start at once.
	} else if err != nil {
		return err
	}

	// Work that is done is delivered, even by a process that is stopping.
	batch := strings.TrimPrefix(msg.Subject(), jobSubject)
	if err := publish(ctx, w.broker, resultSubject+batch, r); err != nil {
		return fmt.Errorf("storing the result: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	return msg.DoubleAck(ctx)
}

// work fills in r, or returns why the job is left to another delivery.
func (w *worker) work(ctx context.Context, msg jetstream.Msg, r *result) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	if meta.NumDelivered > 1 {
		return w.workOnSuspect(ctx, msg.Subject(), meta.Sequence.Stream, r)
	}
	w.running.RLock()
	defer w.running.RUnlock()
	return w.runJob(ctx, r)
}

// runJob takes an error or a panic for a result too, since it would recur in any process.
func (w *worker) runJob(ctx context.Context, r *result) error {
	future, err := pilfer.Compute(ctx, w.rt, func(pw *pilfer.Worker) (int64, error) {
		return w.compute(pw, r.Span)
	})
	if err != nil {
		return err
	}
	r.Primes, err = future.Wait(context.WithoutCancel(ctx))
	if future.Outcome() == task.Canceled {
		return err
	} else if err != nil {
		r.Error = err.Error()
	}
	return nil
}

// holdUntil tells the server that msg is in hand, so that a job may take longer
// than the time in which a dead process is noticed.
func (w *worker) holdUntil(done <-chan struct{}, msg jetstream.Msg) {
	ticker := time.NewTicker(w.broker.consumer.CachedInfo().Config.AckWait / 4)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			_ = msg.InProgress() // At worst the job runs twice.
		}
	}
}
