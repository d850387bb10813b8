package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"

	pilfer "github.com/pilfer/pilfer/runtime"
)

// A handler is a slog.Handler whose callers do not wait for the disk.
//
// A record is formatted by its caller, who may change what it refers to as soon
// as the call returns. Only the bytes are queued. Handle returns nil for a record
// that it has accepted; accepted records are written in order, by the time close
// returns.
type handler struct {
	slog.Handler
	out *serialWriter
}

// newHandler returns a handler that writes JSON to w. Once backlog records wait,
// overflow says whether callers wait too or their records are refused.
func newHandler(w io.Writer, backlog int, overflow pilfer.Overflow) (*handler, error) {
	// The log has a runtime of its own, so that it outlasts the program's other
	// work, and a write that blocks holds no worker but this one.
	rt, err := pilfer.New(pilfer.Config{Name: "log", Workers: 1})
	if err != nil {
		return nil, err
	}
	queue, err := rt.NewQueue(pilfer.QueueConfig{Name: "records", MaxConcurrent: 1, Size: backlog, Overflow: overflow})
	if err != nil {
		return nil, errors.Join(err, rt.Close())
	}
	out := &serialWriter{rt: rt, queue: queue, buf: bufio.NewWriterSize(w, 64<<10)}
	return &handler{slog.NewJSONHandler(out, nil), out}, nil
}

// close returns once every accepted record is written. Since a slog.Logger
// discards the errors of Handle, this is also where a loss is reported.
func (h *handler) close() error { return h.out.close() }

// A serialWriter hands each Write to a serial queue. It leaves it to slog to
// make one call for a record, and one call at a time.
type serialWriter struct {
	rt    *pilfer.Runtime
	queue *pilfer.Queue

	// buf belongs to the queue's tasks, which never overlap, so it needs no lock.
	// After an error it writes nothing more: the log may be cut short, but has no gap.
	buf *bufio.Writer

	accepted, refused atomic.Uint64         // Write changes them, anyone reads
	failure           atomic.Pointer[error] // tasks store, anyone reads
}

func (s *serialWriter) Write(p []byte) (int, error) {
	if err := s.failure.Load(); err != nil {
		return 0, *err
	}
	record, number := bytes.Clone(p), s.accepted.Load()+1
	// Not the caller's context: the end of a request is often what is being logged.
	if err := s.queue.Go(context.Background(), func() { s.write(record, number) }); err != nil {
		s.refused.Add(1)
		return 0, err
	}
	s.accepted.Store(number)
	return len(p), nil
}

// write flushes unless a later record is sure to. So a lone record goes out at
// once, and the slower the disk, the more records share a write.
func (s *serialWriter) write(record []byte, number uint64) {
	_, err := s.buf.Write(record)
	if err == nil && number >= s.accepted.Load() {
		err = s.buf.Flush()
	}
	if err != nil {
		s.failure.Store(&err)
	}
}

func (s *serialWriter) close() error {
	err := s.rt.Close()
	if failure := s.failure.Load(); failure != nil {
		err = errors.Join(err, fmt.Errorf("the log is incomplete: %w", *failure))
	}
	if n := s.refused.Load(); n > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d records were refused", n, n+s.accepted.Load()))
	}
	return err
}
