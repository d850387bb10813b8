package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
)

// A cluster is three servers on loopback, by name. A stream lives on one of them.
type cluster struct {
	*testing.T
	store string
	nodes map[string]*server.Server
}

func newCluster(t *testing.T) cluster {
	if testing.Short() {
		t.Skip("waits for elections")
	}
	c := cluster{t, t.TempDir(), map[string]*server.Server{}}
	for _, name := range []string{"a", "b", "c"} {
		c.start(name)
	}
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(c.nodes)), func(s *server.Server) bool {
			return len(s.JetStreamClusterPeers()) == len(c.nodes)
		})
	}, patience, 10*time.Millisecond)
	return c
}

func (c cluster) start(name string) {
	var routes []*url.URL
	for _, other := range c.nodes {
		routes = append(routes, &url.URL{Scheme: "nats", Host: other.ClusterAddr().String()})
	}
	port := server.RANDOM_PORT
	if routes == nil { // JetStream wants a route, and the first node has only itself.
		port = freePort(c.T)
		routes = server.RoutesFromStr(fmt.Sprint("nats://127.0.0.1:", port))
	}
	s, err := server.NewServer(&server.Options{
		ServerName: name, Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: c.store + "/" + name,
		Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}, Routes: routes,
	})
	require.NoError(c, err)
	s.Start()
	c.Cleanup((&embedded{Server: s}).stop)
	require.True(c, s.ReadyForConnections(patience))
	c.nodes[name] = s
}

func (c cluster) stop(name string) {
	(&embedded{Server: c.nodes[name]}).stop()
	delete(c.nodes, name)
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// outages is a log that tells of the first outage.
type outages chan struct{}

func (o outages) Write(record []byte) (int, error) {
	if strings.Contains(string(record), "does not answer") {
		select {
		case o <- struct{}{}:
		default:
		}
	}
	return len(record), nil
}

// dialBeside returns the node that has stream, and a connection to another.
func (c cluster) dialBeside(stream string, log *slog.Logger) (home string, b *broker) {
	first, err := dial(c.Context(), c.nodes["a"].ClientURL(), time.Second, quiet)
	require.NoError(c, err)
	first.close()
	home = map[string]jetstream.Stream{"jobs": first.jobs, "results": first.results}[stream].CachedInfo().Cluster.Leader
	elsewhere := c.nodes[map[string]string{"a": "b", "b": "c", "c": "a"}[home]]
	b, err = dial(c.Context(), elsewhere.ClientURL(), time.Second, log)
	require.NoError(c, err)
	c.Cleanup(b.close)
	return home, b
}

func TestCountOutlastsTheRestartOfAStreamsNode(t *testing.T) {
	t.Parallel()
	for _, stream := range []string{"jobs", "results"} {
		t.Run(stream, func(t *testing.T) {
			t.Parallel()
			c, noticed := newCluster(t), make(outages, 1)
			home, b := c.dialBeside(stream, slog.New(slog.NewTextHandler(noticed, nil)))
			started, stopped := make(chan struct{}, 100), make(chan struct{})
			startWorker(t, b, func(w *pilfer.Worker, s span) (int64, error) {
				started <- struct{}{}
				<-stopped
				return countPrimes(w, s)
			})
			before := countInBackground(t, b, divide(100, 4))
			<-started

			c.stop(home)
			close(stopped)
			during := countInBackground(t, b, divide(10, 2))
			<-noticed
			c.start(home)
			assert.EqualValues(t, 25, before())
			assert.EqualValues(t, 4, during())
		})
	}
}

func TestCountCanBeInterruptedWhileItsResultsAreAway(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	home, b := c.dialBeside("results", quiet)
	awaitRequest := func(kind string, cause func()) {
		requests, err := b.conn.SubscribeSync("$JS.API.CONSUMER." + kind + ".NATSWORKER_RESULTS.>")
		require.NoError(t, err)
		cause()
		_, err = requests.NextMsg(patience)
		require.NoError(t, err)
		require.NoError(t, requests.Unsubscribe())
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	counted := make(chan error, 1)
	awaitRequest("MSG.NEXT", func() {
		go func() {
			_, err := b.count(ctx, divide(10, 1))
			counted <- err
		}()
	})
	awaitRequest("CREATE", func() { c.stop(home) }) // The client tries to replace its consumer.
	interrupt()
	select {
	case err := <-counted:
		assert.ErrorIs(t, err, context.Canceled)
	case <-time.After(patience):
		assert.Fail(t, "the count goes on")
	}
}

func TestRetryEnds(t *testing.T) {
	noPeers := &jetstream.APIError{Code: 503, ErrorCode: 10023, Description: "insufficient resources"}
	for name, tt := range map[string]struct {
		err, want     error
		cancel, takes time.Duration
	}{
		"when the outage is too long": {nats.ErrNoResponders, nats.ErrNoResponders, time.Hour, 2 * time.Minute},
		"when its node stays away":    {noPeers, noPeers, time.Hour, 2 * time.Minute},
		"with its context":            {nats.ErrNoResponders, context.Canceled, 1100 * time.Millisecond, 1100 * time.Millisecond},
		"at a lasting error":          {jetstream.ErrConsumerDeleted, jetstream.ErrConsumerDeleted, time.Hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer time.AfterFunc(tt.cancel, cancel).Stop()
				start := time.Now()
				assert.ErrorIs(t, (&broker{log: quiet}).retry(ctx, func() error { return tt.err }), tt.want)
				assert.Equal(t, tt.takes, time.Since(start))
			})
		})
	}
}
