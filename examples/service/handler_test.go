package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A fixture is the service without its socket, so that it fits in a synctest bubble.
type fixture struct {
	t       *testing.T
	rt      *pilfer.Runtime
	service *service
	handler http.Handler
}

func newFixture(t *testing.T, adjust func(*settings)) *fixture {
	s := defaultSettings()
	s.Timeout = pilfer.Duration(time.Minute)
	adjust(&s)
	rt, err := pilfer.New(s.runtimeConfig())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rt.Close()) })
	svc := newService(rt, s, slog.New(slog.DiscardHandler))
	handler, err := svc.routes()
	require.NoError(t, err)
	return &fixture{t, rt, svc, handler}
}

func (f *fixture) do(ctx context.Context, method, target string, body io.Reader) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, target, body))
	return w
}

func (f *fixture) get(path string) *httptest.ResponseRecorder {
	return f.do(f.t.Context(), http.MethodGet, path, nil)
}

func (f *fixture) post(query string, body []byte) *httptest.ResponseRecorder {
	return f.do(f.t.Context(), http.MethodPost, "/thumbnail?"+query, bytes.NewReader(body))
}

// begin returns, in a bubble, once the request has got as far as it can.
func (f *fixture) begin(ctx context.Context, query string, body io.Reader) <-chan int {
	status := make(chan int, 1)
	go func() { status <- f.do(ctx, http.MethodPost, "/thumbnail?"+query, body).Code }()
	synctest.Wait()
	return status
}

func (f *fixture) enqueue(query string) <-chan int {
	return f.begin(f.t.Context(), query, bytes.NewReader(smallPNG))
}

func TestThumbnailHasTheSizeAskedFor(t *testing.T) {
	f := newFixture(t, func(*settings) {})
	src := gradient(image.Rect(0, 0, 40, 20))
	var asJPEG, asGIF bytes.Buffer
	require.NoError(t, jpeg.Encode(&asJPEG, src, nil))
	require.NoError(t, gif.Encode(&asGIF, src, nil))

	for _, tt := range []struct {
		upload []byte
		format string
	}{{smallPNG, "png"}, {asJPEG.Bytes(), "jpeg"}, {asGIF.Bytes(), "png"}} {
		w := f.post("size=10", tt.upload)
		require.Equal(t, http.StatusOK, w.Code, w.Body)
		img, format, err := image.Decode(w.Body)
		require.NoError(t, err)
		assert.Equal(t, tt.format, format)
		assert.Equal(t, "image/"+tt.format, w.Header().Get("Content-Type"))
		assert.Equal(t, image.Pt(10, 5), img.Bounds().Size())
	}
}

func TestBadRequestsAreExplained(t *testing.T) {
	f := newFixture(t, func(s *settings) { s.MaxBytes, s.MaxPixels = 10_000, 40_000 })
	blank := func(w, h int) []byte { return encodePNG(image.NewGray(image.Rect(0, 0, w, h))) }
	for _, tt := range []struct {
		query  string
		body   []byte
		status int
		says   string
	}{
		{"size=0", smallPNG, 400, `size: want 1 to 2048, not "0"`},
		{"size=1&size=2", smallPNG, 400, "size is set twice"},
		{"priority=immediate", smallPNG, 400, "want low, normal or high"},
		{"timeout=1h", smallPNG, 400, "up to 1m0s"},
		{"width=5", smallPNG, 400, `unknown parameter "width"`},
		{"%zz", smallPNG, 400, "invalid URL escape"},
		{"", nil, 415, "not a JPEG, PNG, GIF or WebP"},
		{"", smallPNG[:20], 422, "cannot be decoded"},
		{"", smallPNG[:60], 422, "cannot be decoded"},
		{"", make([]byte, 10_001), 413, "limit of 10000 bytes"},
		{"", blank(201, 200), 413, "is 201 by 200"},
		{"", blank(maxSide+1, 1), 413, "32768 a side"},
	} {
		w := f.post(tt.query, tt.body)
		assert.Equal(t, tt.status, w.Code, tt.says)
		assert.Contains(t, w.Body.String(), tt.says)
	}

	unannounced := io.MultiReader(bytes.NewReader(make([]byte, 10_001)))
	assert.Equal(t, 413, f.do(t.Context(), http.MethodPost, "/thumbnail", unannounced).Code)
}

func TestFullQueueShedsItsOwnPriorityAndAnswersTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(s *settings) { s.QueueSize = 2 })
		f.rt.Pause()
		accepted := []<-chan int{f.enqueue(""), f.enqueue("")}

		start := time.Now()
		shed := f.post("", smallPNG)
		assert.Equal(t, time.Duration(defaultSettings().ShedDelay), time.Since(start))
		assert.Equal(t, http.StatusTooManyRequests, shed.Code)
		assert.Equal(t, "1", shed.Header().Get("Retry-After"))
		assert.Equal(t, http.StatusServiceUnavailable, f.get("/readyz").Code)
		assert.Equal(t, http.StatusOK, f.get("/livez").Code)
		accepted = append(accepted, f.enqueue("priority=high"))

		f.rt.Resume()
		for _, status := range accepted {
			assert.Equal(t, http.StatusOK, <-status)
		}
		assert.Equal(t, http.StatusOK, f.get("/readyz").Code)
	})
}

func TestDroppedRequestIsToldToRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(s *settings) { s.QueueSize, s.Overflow = 1, pilfer.DropOldest })
		f.rt.Pause()
		older, newer := f.enqueue(""), f.enqueue("")
		assert.Equal(t, http.StatusTooManyRequests, <-older)
		f.rt.Resume()
		assert.Equal(t, http.StatusOK, <-newer)
	})
}

func TestSlowUploadsAreBoundedAndHoldNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(s *settings) { s.Workers, s.MaxUploads = 1, 1 })
		body, client := io.Pipe()
		slow := f.begin(t.Context(), "", body)
		assert.Equal(t, http.StatusTooManyRequests, f.post("", smallPNG).Code)
		assert.Equal(t, http.StatusOK, f.post("priority=high", smallPNG).Code)

		client.CloseWithError(io.ErrUnexpectedEOF)
		assert.Equal(t, http.StatusBadRequest, <-slow)
		assert.Equal(t, http.StatusOK, f.post("", smallPNG).Code)
	})
}

func TestHigherPrioritiesStartFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var order []task.Priority
		f := newFixture(t, func(s *settings) {
			s.Workers, s.Policy = 1, pilfer.Strict
			s.Observer = func(e task.Event) {
				mu.Lock()
				defer mu.Unlock()
				if e.Kind == task.Started {
					order = append(order, e.Priority)
				}
			}
		})
		f.rt.Pause()
		f.enqueue("priority=low")
		f.enqueue("")
		f.enqueue("priority=high")
		f.rt.Resume()
		synctest.Wait()
		assert.Equal(t, []task.Priority{task.High, task.Normal, task.Low}, order)
	})
}

func TestAbandonedRequestsAreNeverComputed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(*settings) {})
		f.rt.Pause()
		start := time.Now()
		assert.Equal(t, http.StatusGatewayTimeout, f.post("timeout=3s", smallPNG).Code)
		assert.Equal(t, 3*time.Second, time.Since(start))

		ctx, hangUp := context.WithCancel(t.Context())
		status := f.begin(ctx, "", bytes.NewReader(smallPNG))
		hangUp()
		assert.Equal(t, statusClientGone, <-status)

		require.NoError(t, f.rt.Close())
		n := f.rt.Stats()
		assert.EqualValues(t, 2, n.Canceled)
		assert.Zero(t, n.RunTime.Count)
		assert.Equal(t, http.StatusServiceUnavailable, f.post("", smallPNG).Code)
	})
}

func TestDeadlinesOnARealConnection(t *testing.T) {
	f := newFixture(t, func(*settings) {})
	f.rt.Pause()
	server := httptest.NewServer(f.handler)
	defer server.Close()

	// send announces a whole image, and sends the given part of it.
	send := func(part []byte) int {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "POST /thumbnail?timeout=20ms HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(smallPNG), part)
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer resp.Body.Close()
		return resp.StatusCode
	}
	assert.Equal(t, http.StatusRequestTimeout, send(smallPNG[:10]))
	// On a slow machine the time may be up before the upload is read.
	assert.Contains(t, []int{http.StatusGatewayTimeout, http.StatusRequestTimeout}, send(smallPNG))
}

func TestServiceShowsItself(t *testing.T) {
	f := newFixture(t, func(*settings) {})
	f.post("", smallPNG)
	for path, want := range map[string]string{
		"/":                         "<html",
		"/stats":                    `"thumbnails"`,
		"/metrics":                  `thumbnail_responses_total{code="200"} 1`,
		"/metrics?":                 `runtime="thumbnails"`,
		"/debug/pprof/heap?debug=1": "heap profile",
	} {
		w := f.get(path)
		assert.Equal(t, http.StatusOK, w.Code, path)
		assert.Contains(t, w.Body.String(), want, path)
	}
}
