package main

import (
	"os"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
)

var deadly = span{13, 14}

// countOrDie keeps any other job in its process until the deadly one could have killed it.
func countOrDie(w *pilfer.Worker, s span) (int64, error) {
	if s == deadly {
		os.Exit(exitFailure)
	}
	pilfer.Blocking(func() { time.Sleep(minAckWait) })
	return countPrimes(w, s)
}

func TestJobThatKillsItsProcessFailsAndTakesNoOtherWithIt(t *testing.T) {
	b := newBroker(t, 3*minAckWait)
	innocent := countInBackground(t, b, divide(10, 1))
	failed := make(chan error)
	go func() {
		_, err := b.count(t.Context(), []span{deadly})
		failed <- err
	}()
	for deaths := 0; ; deaths++ {
		require.LessOrEqual(t, deaths, 2*maxDeaths+1, "it goes on killing")
		p, died := spawn(t, "mortal", b), make(chan error, 1)
		go func() { died <- p.Wait() }()
		select {
		case err := <-died:
			require.Error(t, err)
		case err := <-failed:
			assert.ErrorContains(t, err, "the job from 13 to 14 failed: \"2 processes died")
			assert.Greater(t, deaths, maxDeaths)
			assert.EqualValues(t, 4, innocent())
			return
		}
	}
}

func TestJobThatIsOftenHandedBackStillRuns(t *testing.T) {
	b := newBroker(t, time.Hour)
	total := countInBackground(t, b, divide(10, 1))
	for range maxDeaths + 2 {
		started := make(chan struct{})
		stop := startWorker(t, b, hold(func() { close(started) }))
		<-started
		stop()
	}
	startWorker(t, b, countPrimes)
	assert.EqualValues(t, 4, total())
}

func TestOperatorsSettingsOfTheStreamsStay(t *testing.T) {
	const limit = 1 << 20
	first := newBroker(t, time.Hour)
	for _, stream := range []jetstream.Stream{first.jobs, first.results} {
		cfg := stream.CachedInfo().Config
		cfg.MaxBytes = limit
		_, err := first.js.UpdateStream(t.Context(), cfg)
		require.NoError(t, err)
	}
	b, err := dial(t.Context(), first.conn.ConnectedUrl(), time.Hour, quiet)
	require.NoError(t, err)
	t.Cleanup(b.close)
	assert.EqualValues(t, limit, b.jobs.CachedInfo().Config.MaxBytes)
	assert.EqualValues(t, limit, b.results.CachedInfo().Config.MaxBytes)
	startWorker(t, b, countPrimes)
	assert.EqualValues(t, 25, countInBackground(t, b, divide(100, 4))())
}
