package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxOutage is how long a stream may be away: the two minutes for which the
	// client tries to reconnect.
	maxOutage = nats.DefaultMaxReconnect * nats.DefaultReconnectWait

	// retryPause keeps a request that is refused at once from spinning.
	retryPause = jetstream.DefaultPubRetryWait

	streamOffline jetstream.ErrorCode = 10118
)

// retry calls try, at least once, and again for as long as the stream is away.
// In a cluster that can be while the connection is up, to another node.
func (b *broker) retry(ctx context.Context, try func() error) error {
	err := try()
	if !isOutage(err) || ctx.Err() != nil {
		return err
	}
	b.log.Warn("a stream does not answer; trying again", "for", maxOutage, "err", err)
	for start := time.Now(); isOutage(err); err = try() {
		if time.Since(start) >= maxOutage {
			return fmt.Errorf("the stream has been away for %v: %w", maxOutage, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPause):
		}
	}
	return err
}

// isOutage reports whether err is what a node's restart or an election causes.
func isOutage(err error) bool {
	for _, passing := range []error{
		nats.ErrNoResponders, jetstream.ErrNoStreamResponse, context.DeadlineExceeded,
		jetstream.ErrServerShutdown, jetstream.ErrConsumerLeadershipChanged,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.Code == http.StatusServiceUnavailable || api.ErrorCode == streamOffline)
}
