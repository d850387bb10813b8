package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The jobs of a batch go to jobSubject + its id, and their results to
// resultSubject + its id.
const (
	jobSubject    = "natsworker.jobs."
	resultSubject = "natsworker.results."

	// requestTimeout bounds a request that no caller's context may cut short.
	requestTimeout = 10 * time.Second
)

// A result answers the job for its span.
type result struct {
	Span   span   `json:"span"`
	Primes int64  `json:"primes"`
	Error  string `json:"error,omitempty"`
}

// A broker is a connection to the two streams. It is safe for concurrent use.
type broker struct {
	conn          *nats.Conn
	js            jetstream.JetStream
	jobs, results jetstream.Stream
	consumer      jetstream.Consumer // of jobs, shared by all processes
	log           *slog.Logger
}

// dial connects, and creates whatever the server does not yet have.
func dial(ctx context.Context, url string, ackWait time.Duration, log *slog.Logger) (*broker, error) {
	conn, err := nats.Connect(url, nats.Name("natsworker"),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the server; trying again for two minutes", "err", err)
			}
		}))
	if err != nil {
		return nil, fmt.Errorf("connecting to the server: %w", err) // The URL may hold a password.
	}
	b := &broker{conn: conn, log: log}
	err = b.retry(ctx, func() error {
		err := b.declare(ctx, ackWait)
		if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
			return errors.New("the server has no JetStream for this account; start it with -js")
		}
		return err
	})
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("setting up JetStream: %w", err)
	}
	return b, nil
}

func (b *broker) declare(ctx context.Context, ackWait time.Duration) (err error) {
	if b.js, err = jetstream.New(b.conn); err != nil {
		return err
	}
	// A work queue keeps a job until it is acknowledged.
	b.jobs, err = b.stream(ctx, jetstream.StreamConfig{
		Name: "NATSWORKER_JOBS", Subjects: []string{jobSubject + "*"}, Retention: jetstream.WorkQueuePolicy,
	})
	if err != nil {
		return err
	}
	// Results expire in case their submitter has died.
	b.results, err = b.stream(ctx, jetstream.StreamConfig{
		Name: "NATSWORKER_RESULTS", Subjects: []string{resultSubject + "*"}, MaxAge: 24 * time.Hour,
	})
	if err != nil {
		return err
	}
	const name = "workers"
	b.consumer, err = b.jobs.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: name, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
		MaxAckPending: -1, MaxWaiting: 1 << 20, // Each process bounds what it takes.
	})
	if errors.Is(err, jetstream.ErrConsumerExists) { // with another ackWait, or as an operator has changed it
		b.consumer, err = b.jobs.Consumer(ctx, name)
	}
	return err
}

// stream creates a stream, or takes it as it is. An operator may have given it other
// limits or more replicas, which are not this program's to undo.
func (b *broker) stream(ctx context.Context, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	s, err := b.js.CreateStream(ctx, cfg)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return b.js.Stream(ctx, cfg.Name)
	}
	return s, err
}

func (b *broker) close() { b.conn.Close() }

// publish returns once the server has stored v, perhaps twice. The end of ctx
// stops it only between tries, or the caller would not know whether a message
// was still on its way.
func publish[T span | result](ctx context.Context, b *broker, subject string, v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return b.retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		_, err := b.js.Publish(ctx, subject, data)
		return err
	})
}

// count submits a job for each of spans, which must differ, and adds up the results.
func (b *broker) count(ctx context.Context, spans []span) (primes int64, err error) {
	batch := rand.Text()
	defer b.purge(batch)
	open := make(map[span]bool, len(spans))
	for _, s := range spans {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if err := publish(ctx, b, jobSubject+batch, s); err != nil {
			return 0, fmt.Errorf("submitting a job: %w", err)
		}
		open[s] = true
	}

	var consumer jetstream.Consumer
	err = b.retry(ctx, func() (err error) {
		consumer, err = b.results.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{FilterSubjects: []string{resultSubject + batch}})
		return err
	})
	if err != nil {
		return 0, err
	}
	results, err := consumer.Messages()
	if err != nil {
		return 0, err
	}
	defer results.Stop()
	defer context.AfterFunc(ctx, results.Stop)() // While the stream is away, Next heeds nothing else.
	for len(open) > 0 {
		msg, err := results.Next(jetstream.NextContext(ctx))
		if err != nil {
			return 0, fmt.Errorf("waiting for %d results: %w", len(open), cmp.Or(ctx.Err(), err))
		}
		var r result
		if err := json.Unmarshal(msg.Data(), &r); err != nil {
			return 0, fmt.Errorf("reading a result: %w", err)
		}
		if r.Error != "" {
			return 0, fmt.Errorf("the job from %d to %d failed: %q", r.Span.Lo, r.Span.Hi, r.Error)
		}
		// A job runs twice if its process dies between result and acknowledgement.
		if open[r.Span] {
			delete(open, r.Span)
			primes += r.Primes
		}
	}
	return primes, nil
}

// purge removes what is left of a batch that has ended or been abandoned.
func (b *broker) purge(batch string) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	if err := errors.Join(
		b.jobs.Purge(ctx, jetstream.WithPurgeSubject(jobSubject+batch)),
		b.results.Purge(ctx, jetstream.WithPurgeSubject(resultSubject+batch)),
	); err != nil {
		b.log.Warn("messages are left on the server", "batch", batch, "err", err)
	}
}
