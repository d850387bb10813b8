package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/slogtest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
)

type entry struct {
	Msg       string
	Caller    int
	List      []int
	Continued bool
}

func parse[T any](t *testing.T, log []byte) (records []T) {
	for line := range bytes.Lines(log) {
		var r T
		require.NoError(t, json.Unmarshal(line, &r))
		records = append(records, r)
	}
	return records
}

func open(t *testing.T, w io.Writer, backlog int, overflow pilfer.Overflow) *handler {
	h, err := newHandler(w, backlog, overflow)
	require.NoError(t, err)
	return h
}

func say(h *handler, msg string) error {
	return h.Handle(context.Background(), slog.NewRecord(time.Now(), slog.LevelInfo, msg, 0))
}

func TestHandlerKeepsTheRulesOfSlog(t *testing.T) {
	var log bytes.Buffer
	h := open(t, &log, 4, pilfer.Wait)
	assert.NoError(t, slogtest.TestHandler(h, func() []map[string]any {
		require.NoError(t, h.close())
		return parse[map[string]any](t, log.Bytes())
	}))
}

func TestEachCallersRecordsArriveInOrder(t *testing.T) {
	const callers, each = 8, 300
	var log bytes.Buffer
	h := open(t, &log, 4, pilfer.Wait)
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			logger := slog.New(h).With("caller", caller)
			for i := range each {
				logger.Info(strconv.Itoa(i))
			}
		})
	}
	wg.Wait()
	require.NoError(t, h.close())

	var next [callers]int
	records := parse[entry](t, log.Bytes())
	require.Len(t, records, callers*each)
	for _, r := range records {
		require.Equal(t, strconv.Itoa(next[r.Caller]), r.Msg)
		next[r.Caller]++
	}
}

func TestSlowDiskStallsNobodyAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		disk := &slowDisk{w: &log, delay: time.Second}
		h := open(t, disk, 100, pilfer.Wait)
		ended, cancel := context.WithCancel(t.Context())
		cancel()

		start, list := time.Now(), []int{0}
		for list[0] = 0; list[0] < 100; list[0]++ {
			slog.New(h).InfoContext(ended, "", "list", list)
		}
		assert.Zero(t, time.Since(start))

		require.NoError(t, h.close())
		records := parse[entry](t, log.Bytes())
		require.Len(t, records, 100)
		for i, r := range records {
			assert.Equal(t, []int{i}, r.List, "as it was at the call")
		}
		assert.LessOrEqual(t, disk.writes, 2, "the backlog shares a write")
		assert.ErrorIs(t, say(h, "late"), pilfer.ErrClosed)
	})
}

func TestLoneRecordIsWrittenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		h := open(t, &log, 4, pilfer.Wait)
		require.NoError(t, say(h, "alone"))
		synctest.Wait()
		assert.Contains(t, log.String(), "alone")
		assert.NoError(t, h.close())
	})
}

func TestRefusedRecordsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		h := open(t, &slowDisk{w: &log, delay: time.Second}, 1, pilfer.Refuse)
		require.NoError(t, say(h, "being written"))
		synctest.Wait()
		require.NoError(t, say(h, "waiting"))
		assert.ErrorIs(t, say(h, "one too many"), pilfer.ErrQueueFull)

		assert.EqualError(t, h.close(), "1 of 3 records were refused")
		assert.Equal(t, []entry{{Msg: "being written"}, {Msg: "waiting"}}, parse[entry](t, log.Bytes()))
	})
}

func TestDiskErrorReachesLaterCallersAndClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := errors.New("no space left")
		r, disk := io.Pipe()
		r.CloseWithError(full)
		h := open(t, disk, 4, pilfer.Wait)
		require.NoError(t, say(h, "first"))
		synctest.Wait()
		assert.ErrorIs(t, say(h, "second"), full)
		assert.ErrorIs(t, h.close(), full)
	})
}
