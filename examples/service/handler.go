package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// statusClientGone is nginx's code for a client that hung up. Only the metrics see it.
const statusClientGone = 499

// A thumbnailer answers POST /thumbnail.
//
// An upload in memory is being received, is in the runtime's queue, or is with a
// worker. Each of the three is bounded, so memory is, however many clients come.
type thumbnailer struct {
	rt       *pilfer.Runtime
	settings settings
	log      *slog.Logger

	// receiving counts the uploads that are not yet queued. Each priority has its
	// own count, so that a flood at one does not shut out another.
	receiving [task.High - task.Low + 1]atomic.Int64
}

func newThumbnailer(rt *pilfer.Runtime, s settings, log *slog.Logger) *thumbnailer {
	return &thumbnailer{rt: rt, settings: s, log: log}
}

func (t *thumbnailer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	thumb, err := t.make(w, r)
	if err != nil {
		answer := t.explain(err)
		if answer.status == http.StatusTooManyRequests {
			// A refusal costs CPU too. Clients that retry at once would leave
			// little for the requests that were accepted.
			time.Sleep(time.Duration(t.settings.ShedDelay))
			w.Header().Set("Retry-After", "1")
		}
		http.Error(w, answer.reason, answer.status)
		return
	}
	// A client that does not read must not keep the thumbnail in memory for good.
	// Setting a deadline fails only on a closed connection, as the write then does.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Duration(t.settings.Timeout)))
	w.Header().Set("Content-Type", thumb.contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(thumb.data)))
	_, _ = w.Write(thumb.data) // There is nobody to tell of an error.
}

func (t *thumbnailer) make(w http.ResponseWriter, r *http.Request) (thumbnail, error) {
	req, err := parseRequest(r.URL.RawQuery, time.Duration(t.settings.Timeout))
	if err != nil {
		return thumbnail{}, err
	}
	// The task's context descends from this one. So at the deadline, or when the
	// client hangs up, a queued task is dropped and a running one stops.
	ctx, cancel := context.WithTimeout(r.Context(), req.timeout)
	defer cancel()
	future, err := t.admit(ctx, w, r, req)
	if err != nil {
		return thumbnail{}, err
	}
	return future.Wait(ctx)
}

// admit receives the upload and queues the work. A slow client holds no worker.
func (t *thumbnailer) admit(ctx context.Context, w http.ResponseWriter, r *http.Request, req request) (*task.Future[thumbnail], error) {
	receiving := &t.receiving[req.priority-task.Low]
	defer receiving.Add(-1)
	if receiving.Add(1) > t.settings.MaxUploads {
		return nil, refuse(http.StatusTooManyRequests, "overloaded: too many uploads at once")
	}
	upload, err := t.receive(ctx, w, r)
	if err != nil {
		return nil, err
	}
	if err := checkImage(upload, t.settings.MaxPixels); err != nil {
		return nil, err
	}
	return pilfer.Compute(ctx, t.rt, func(w *pilfer.Worker) (thumbnail, error) {
		return render(w, upload, req.size)
	}, task.WithPriority(req.priority), task.WithName("thumbnail"))
}

func (t *thumbnailer) receive(ctx context.Context, w http.ResponseWriter, r *http.Request) ([]byte, error) {
	limit := t.settings.MaxBytes
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	deadline, _ := ctx.Deadline()
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // as in ServeHTTP
	upload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err == nil || tooLarge {
		return upload, err
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, refuse(http.StatusRequestTimeout, "the deadline passed during the upload")
	}
	return nil, refuse(http.StatusBadRequest, "reading the upload: %v", err)
}

// explain turns any error into an answer.
func (t *thumbnailer) explain(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the upload is larger than the limit of %d bytes", tooLarge.Limit)
	}
	switch {
	case errors.Is(err, pilfer.ErrQueueFull), errors.Is(err, task.ErrDropped):
		return refuse(http.StatusTooManyRequests, "overloaded: the queue is full")
	case errors.Is(err, pilfer.ErrClosed):
		return refuse(http.StatusServiceUnavailable, "the service is stopping")
	case errors.Is(err, context.DeadlineExceeded):
		return refuse(http.StatusGatewayTimeout, "the deadline passed before the thumbnail was made")
	case errors.Is(err, context.Canceled):
		return refuse(statusClientGone, "the request was canceled")
	}
	t.log.Error("making a thumbnail", "err", err)
	return refuse(http.StatusInternalServerError, "internal error")
}
