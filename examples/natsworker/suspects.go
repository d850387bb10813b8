package main

// A job that kills its process, say by using up the memory, comes back and kills the
// next. The server's MaxDeliver would stop that, but it also counts the deliveries of jobs
// that only shared such a process or were handed back at Ctrl-C, and it drops a job
// without a result, so that its submitter waits for ever.
//
// So a job that has been delivered before is a suspect. It runs alone in its process,
// which leaves a mark on the server first, and removes the marks if it survives.

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// maxDeaths is how many processes may die while a suspect runs. One may be chance.
const maxDeaths = 2

// workOnSuspect is work for the job with that subject and number in the stream.
func (w *worker) workOnSuspect(ctx context.Context, subject string, sequence uint64, r *result) error {
	w.running.Lock()
	defer w.running.Unlock()

	// Marks are kept with the results, and expire with them.
	marks := fmt.Sprintf("%s%s-marks-%d", resultSubject, strings.TrimPrefix(subject, jobSubject), sequence)
	deaths, err := w.broker.countResults(ctx, marks)
	if err != nil {
		return fmt.Errorf("counting the job's marks: %w", err)
	}
	if deaths >= maxDeaths {
		r.Error = fmt.Sprintf("%d processes died while they ran nothing else", deaths)
		return nil
	}
	if err := publish(ctx, w.broker, marks, r.Span); err != nil {
		return fmt.Errorf("marking the job: %w", err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		if err := w.broker.results.Purge(ctx, jetstream.WithPurgeSubject(marks)); err != nil {
			w.log.Warn("a mark is left on the server", "subject", marks, "err", err)
		}
	}()
	return w.runJob(ctx, r)
}

// countResults returns how many messages the stream of results has with that subject.
func (b *broker) countResults(ctx context.Context, subject string) (n uint64, err error) {
	err = b.retry(ctx, func() error {
		// A handle of its own, since Info writes to it.
		stream, err := b.js.Stream(ctx, b.results.CachedInfo().Config.Name)
		if err != nil {
			return err
		}
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subject))
		if err == nil {
			n = info.State.Subjects[subject]
		}
		return err
	})
	return n, err
}
