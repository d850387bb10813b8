package main

import (
	"context"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// patience only turns a hang into a failure.
const patience = time.Minute

var quiet = slog.New(slog.DiscardHandler)

// newBroker returns a connection to a new server.
func newBroker(t *testing.T, ackWait time.Duration) *broker {
	server, err := embedServer()
	require.NoError(t, err)
	t.Cleanup(server.stop)
	b, err := dial(t.Context(), server.ClientURL(), ackWait, quiet)
	require.NoError(t, err)
	t.Cleanup(b.close)
	return b
}

// newWorker returns a worker that has room for two jobs.
func newWorker(t *testing.T, b *broker, compute func(*pilfer.Worker, span) (int64, error)) *worker {
	rt, err := pilfer.New(pilfer.Config{Workers: 1, OnPanic: func(*task.PanicError) {}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rt.Close()) })
	return &worker{broker: b, rt: rt, log: quiet, compute: compute}
}

func startWorker(t *testing.T, b *broker, compute func(*pilfer.Worker, span) (int64, error)) (stop func()) {
	w := newWorker(t, b, compute)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(t, w.run(ctx))
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

// hold returns a job that reports its start to started, and never finishes.
func hold(started func()) func(*pilfer.Worker, span) (int64, error) {
	return func(w *pilfer.Worker, _ span) (int64, error) {
		started()
		pilfer.Blocking(func() { <-w.Context().Done() })
		return 0, w.Context().Err()
	}
}

// countInBackground returns a function that waits for the count.
func countInBackground(t *testing.T, b *broker, spans []span) func() int64 {
	total := make(chan int64, 1)
	go func() {
		primes, err := b.count(t.Context(), spans)
		assert.NoError(t, err)
		total <- primes
	}()
	return func() int64 { return <-total }
}

func consumerInfo(t *testing.T, b *broker) *jetstream.ConsumerInfo {
	consumer, err := b.jobs.Consumer(t.Context(), "workers")
	require.NoError(t, err)
	return consumer.CachedInfo()
}

func TestWorkerTakesOnlyWhatItHasRoomFor(t *testing.T) {
	b := newBroker(t, time.Hour)
	for _, s := range divide(100, 10) {
		require.NoError(t, publish(t.Context(), b, jobSubject+"test", s))
	}
	started := make(chan struct{}, 10)
	startWorker(t, b, hold(func() { started <- struct{}{} }))
	<-started
	<-started

	info := consumerInfo(t, b)
	assert.Equal(t, 2, info.NumAckPending, "taken, and not acknowledged while they run")
	assert.EqualValues(t, 2, info.Delivered.Consumer) // NumPending may lag behind the stream.
	assert.Zero(t, info.NumWaiting)
}

func TestStoppedWorkerHandsItsJobsBackAtOnce(t *testing.T) {
	b := newBroker(t, time.Hour)
	started := make(chan struct{}, 10)
	stop := startWorker(t, b, hold(func() { started <- struct{}{} }))
	total := countInBackground(t, b, divide(100, 10))
	<-started
	<-started
	stop()
	startWorker(t, b, countPrimes)
	assert.EqualValues(t, 25, total())
}

// slowLink returns a connection to b's server that delivers nothing while held is locked.
func slowLink(t *testing.T, b *broker, held *sync.Mutex) *broker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	server, err := net.Dial("tcp", b.conn.ConnectedAddr())
	require.NoError(t, err)
	go func() {
		defer server.Close()
		client, err := listener.Accept()
		if !assert.NoError(t, err) {
			return
		}
		defer client.Close()
		go func() { _, _ = io.Copy(heldWriter{client, held}, server) }()
		_, _ = io.Copy(server, client)
	}()
	slow, err := dial(t.Context(), listener.Addr().String(), time.Hour, quiet)
	require.NoError(t, err)
	t.Cleanup(slow.close)
	return slow
}

type heldWriter struct {
	io.Writer
	held *sync.Mutex
}

func (w heldWriter) Write(p []byte) (int, error) {
	w.held.Lock()
	defer w.held.Unlock()
	return w.Writer.Write(p)
}

// So is a job that the worker itself hands back, if it has another request open.
func TestJobOnItsWayToAStoppingWorkerIsHandedBack(t *testing.T) {
	b := newBroker(t, time.Hour)
	var held sync.Mutex
	w := newWorker(t, slowLink(t, b, &held), hold(func() {}))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- w.run(ctx) }()

	held.Lock()
	require.NoError(t, publish(t.Context(), b, jobSubject+"test", span{0, 10}))
	assert.Eventually(t, func() bool { return consumerInfo(t, b).NumAckPending == 1 }, patience, time.Millisecond)
	stop()
	held.Unlock()
	require.NoError(t, <-stopped)

	_, err := b.consumer.Next(jetstream.FetchMaxWait(patience))
	assert.NoError(t, err)
}

func TestLongJobSendsSignsOfLife(t *testing.T) {
	b := newBroker(t, minAckWait)
	acks, err := b.conn.SubscribeSync("$JS.ACK.>")
	require.NoError(t, err)
	require.NoError(t, publish(t.Context(), b, jobSubject+"test", span{0, 10}))
	startWorker(t, b, hold(func() {}))
	for range 2 {
		msg, err := acks.NextMsgWithContext(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "+WPI", string(msg.Data), "work in progress")
	}
}

func TestJobThatRunsTwiceCountsOnce(t *testing.T) {
	b := newBroker(t, time.Hour)
	total := countInBackground(t, b, divide(100, 2))
	for range 2 {
		msg, err := b.consumer.Next()
		require.NoError(t, err)
		subject := resultSubject + msg.Subject()[len(jobSubject):]
		for range 2 {
			_, err = b.js.Publish(t.Context(), subject, []byte(`{"primes": 1, "span": `+string(msg.Data())+`}`))
			require.NoError(t, err)
		}
	}
	assert.EqualValues(t, 2, total())
}

func TestBadJobsDoNotStopTheWorker(t *testing.T) {
	b := newBroker(t, time.Hour)
	startWorker(t, b, func(w *pilfer.Worker, s span) (int64, error) {
		if s.Lo == 13 {
			panic("unlucky")
		}
		return countPrimes(w, s)
	})
	for range 3 {
		_, err := b.js.Publish(t.Context(), jobSubject+"test", []byte("not JSON"))
		require.NoError(t, err)
	}
	_, err := b.count(t.Context(), []span{{5, 1}})
	assert.ErrorContains(t, err, "the job from 5 to 1 failed")
	_, err = b.count(t.Context(), []span{{13, 14}})
	assert.ErrorContains(t, err, "unlucky")
	assert.EqualValues(t, 4, countInBackground(t, b, divide(10, 1))())
}

func TestAbandonedBatchLeavesNoJobs(t *testing.T) {
	b := newBroker(t, time.Hour)
	ctx, interrupt := context.WithCancel(t.Context())
	startWorker(t, b, hold(interrupt))
	_, err := b.count(ctx, divide(100, 10))
	require.ErrorIs(t, err, context.Canceled)
	jobs, err := b.jobs.Info(t.Context())
	require.NoError(t, err)
	assert.Zero(t, jobs.State.Msgs)
}
