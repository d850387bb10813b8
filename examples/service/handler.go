package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// statusClientGone is nginx's code for a client that hung up. Only the metrics see it.
const statusClientGone = 499

var errSlowUpload = refuse(http.StatusRequestTimeout, "the deadline passed during the upload")

// serveThumbnail answers POST /thumbnail.
//
// An upload in memory is being received, is in the runtime's queue, or is with a
// worker. Each of the three is bounded, so memory is, however many clients come.
func (s *service) serveThumbnail(w http.ResponseWriter, r *http.Request) {
	thumb, err := s.make(w, r)
	if err != nil {
		answer := s.explain(err)
		if answer.status == http.StatusTooManyRequests {
			// A refusal costs CPU too. Clients that retry at once would leave
			// little for the requests that were accepted.
			time.Sleep(time.Duration(s.settings.ShedDelay))
			w.Header().Set("Retry-After", "1")
		}
		http.Error(w, answer.reason, answer.status)
		return
	}
	// A client that does not read must not keep the thumbnail in memory for good.
	// Setting a deadline fails only on a closed connection, as the write then does.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Duration(s.settings.Timeout)))
	w.Header().Set("Content-Type", thumb.contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(thumb.data)))
	_, _ = w.Write(thumb.data) // There is nobody to tell of an error.
}

func (s *service) make(w http.ResponseWriter, r *http.Request) (thumbnail, error) {
	if !s.enter() {
		return thumbnail{}, pilfer.ErrClosed
	}
	defer s.open.Done()
	req, err := parseRequest(r.URL.RawQuery, time.Duration(s.settings.Timeout))
	if err != nil {
		return thumbnail{}, err
	}
	if req.tenant, err = parseTenant(r.Header); err != nil {
		return thumbnail{}, err
	}
	// The task's context descends from this one. So at the deadline, or when the
	// client hangs up, a queued task is dropped and a running one stops.
	ctx, cancel := context.WithTimeout(r.Context(), req.timeout)
	defer cancel()
	future, err := s.admit(ctx, w, r, req)
	if err != nil {
		return thumbnail{}, err
	}
	return future.Wait(ctx)
}

// admit receives the upload and queues the work. A slow client holds no worker.
func (s *service) admit(ctx context.Context, w http.ResponseWriter, r *http.Request, req request) (*task.Future[thumbnail], error) {
	who := uploader{req.priority, req.tenant}
	if err := s.uploads.begin(who); err != nil {
		return nil, err
	}
	upload, err := s.receive(ctx, w, r)
	if err == nil {
		err = checkImage(upload, s.settings.MaxPixels)
	}
	defer s.uploads.end(who, err) // The upload keeps its place while it waits for room in the queue.
	if err != nil {
		return nil, err
	}
	var tenant task.Option
	if req.tenant != "" {
		tenant = task.WithTenant(req.tenant, cmp.Or(s.settings.Weights[req.tenant], 1))
	}
	return pilfer.Compute(ctx, s.rt, func(w *pilfer.Worker) (thumbnail, error) {
		return render(w, upload, req.size)
	}, tenant, task.WithPriority(req.priority), task.WithName("thumbnail"))
}

func (s *service) receive(ctx context.Context, w http.ResponseWriter, r *http.Request) ([]byte, error) {
	limit := s.settings.MaxBytes
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	deadline, _ := ctx.Deadline()
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // as in serveThumbnail
	upload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err == nil || tooLarge {
		return upload, err
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errSlowUpload
	}
	return nil, refuse(http.StatusBadRequest, "reading the upload: %v", err)
}

// explain turns any error into an answer.
func (s *service) explain(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the upload is larger than the limit of %d bytes", tooLarge.Limit)
	}
	switch {
	case errors.Is(err, pilfer.ErrQueueFull), errors.Is(err, task.ErrDropped):
		return refuse(http.StatusTooManyRequests, "overloaded: %v", err) // which names the bound
	case errors.Is(err, task.ErrShed): // before context.Canceled, which it matches too
		return refuse(http.StatusTooManyRequests, "overloaded: the request could not start in time")
	case errors.Is(err, pilfer.ErrClosed):
		return refuse(http.StatusServiceUnavailable, "the service is stopping")
	case errors.Is(err, context.DeadlineExceeded):
		return refuse(http.StatusGatewayTimeout, "the deadline passed before the thumbnail was made")
	case errors.Is(err, context.Canceled):
		return refuse(statusClientGone, "the request was canceled")
	}
	s.log.Error("making a thumbnail", "err", err)
	return refuse(http.StatusInternalServerError, "internal error")
}
