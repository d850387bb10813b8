package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// An embedded server is the real one, on a free loopback port. Its streams last
// as long as it does.
type embedded struct {
	*server.Server
	store string
}

func embedServer() (*embedded, error) {
	store, err := os.MkdirTemp("", "natsworker")
	if err != nil {
		return nil, err
	}
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT,
		JetStream: true, StoreDir: store,
		NoSigs: true, NoLog: true,
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("embedded server: %w", err), os.RemoveAll(store))
	}
	e := &embedded{s, store}
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		e.stop()
		return nil, errors.New("the embedded server did not start")
	}
	return e, nil
}

func (e *embedded) stop() {
	e.Shutdown()
	e.WaitForShutdown()
	_ = os.RemoveAll(e.store) // What stays is in the temporary directory.
}
