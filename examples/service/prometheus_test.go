package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A scraper is a real Prometheus server, which scrapes one service.
type scraper struct {
	t       *testing.T
	url     string
	service string // its URL
	client  *http.Client
}

// patience bounds each wait, on however slow a machine.
const patience = 2 * time.Minute

func startScraper(t *testing.T, program, service string) *scraper {
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: service, scrape_interval: 250ms, static_configs: [{targets: [%q]}]}]",
		strings.TrimPrefix(service, "http://")), 0o600))

	// The server does not say which port it has got, so it is given one that was free just now.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	server := exec.CommandContext(t.Context(), program, "--config.file="+config, "--storage.tsdb.path="+dir,
		"--web.listen-address="+free.Addr().String(), "--log.level=warn")
	server.Stderr = t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The end of the test's context has killed it.

	s := &scraper{t, "http://" + free.Addr().String(), service, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	t.Cleanup(s.client.CloseIdleConnections)
	s.await("the server to be ready", func() bool { _, err := s.get(s.url + "/-/ready"); return err == nil })
	return s
}

// await polls, since another process gives no event to wait for.
func (s *scraper) await(what string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

func (s *scraper) get(address string) ([]byte, error) {
	response, err := s.client.Get(address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

// query returns the value that an expression has at a time, or 0 if it has none.
func (s *scraper) query(at time.Time, format string, args ...any) float64 {
	expression := fmt.Sprintf(format, args...)
	body, err := s.get(s.url + "/api/v1/query?" + url.Values{"query": {expression}, "time": {at.Format(time.RFC3339Nano)}}.Encode())
	require.NoError(s.t, err, expression)
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	require.NoError(s.t, json.Unmarshal(body, &answer), "%s", body)
	if len(answer.Data.Result) == 0 {
		return 0
	}
	require.Len(s.t, answer.Data.Result, 1, expression)
	value, err := answer.Data.Result[0].Value[1].Float64()
	require.NoError(s.t, err)
	return value
}

var counterLine = regexp.MustCompile(`(?m)^((?:pilfer|thumbnail)_\w+_(?:total|sum|count|bucket)(?:\{.*\})?) (\S+)$`)

// counters reads the service's counters and histograms from the service itself. Each
// key is the selector of its series.
func (s *scraper) counters() map[string]float64 {
	body, err := s.get(s.service + "/metrics")
	require.NoError(s.t, err)
	values := map[string]float64{}
	for _, line := range counterLine.FindAllStringSubmatch(string(body), -1) {
		values[line[1]], err = strconv.ParseFloat(line[2], 64)
		require.NoError(s.t, err)
	}
	return values
}

// atRest returns the time of a scrape, and the counters, which were the same before and after it.
func (s *scraper) atRest() (scraped time.Time, counters map[string]float64) {
	s.await("the service to rest", func() bool {
		counters = s.counters()
		read := time.Now()
		s.await("a scrape", func() bool {
			scraped = time.UnixMilli(int64(s.query(time.Now(), "round(1000 * timestamp(up)) and up == 1")))
			return scraped.After(read)
		})
		return maps.Equal(counters, s.counters())
	})
	return scraped, counters
}

// load has three tenants post for a few scrapes' time, and until each has had its
// typical answer. It returns how often each got each status.
func (s *scraper) load() map[string]map[int]int {
	large := encodePNG(gradient(image.Rect(0, 0, 600, 400)))
	clients := []struct {
		tenant      string
		connections int
		typical     int
		bodies      [][]byte
	}{
		{"steady", 2, http.StatusOK, [][]byte{large}},
		{"flooder", 25, http.StatusTooManyRequests, [][]byte{smallPNG}},
		{"clumsy", 1, http.StatusUnprocessableEntity, [][]byte{[]byte("text"), smallPNG[:60]}},
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	var mu sync.Mutex
	var wg sync.WaitGroup
	statuses, end := map[string]map[int]int{}, time.Now().Add(1500*time.Millisecond)
	for _, c := range clients {
		mine := map[int]int{}
		statuses[c.tenant] = mine
		for range c.connections {
			wg.Go(func() {
				for i, enough := 0, false; !enough; i++ {
					// A tenant's priorities fill and empty in turn.
					address := s.service + "/thumbnail?priority=" + []string{"low", "normal", "high"}[i%3]
					request, _ := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(c.bodies[i%len(c.bodies)]))
					request.Header.Set(tenantHeader, c.tenant)
					response, err := s.client.Do(request)
					if !assert.NoError(s.t, err) {
						return
					}
					_, _ = io.Copy(io.Discard, response.Body)
					response.Body.Close()
					mu.Lock()
					mine[response.StatusCode]++
					enough = mine[c.typical] > 0 && time.Now().After(end)
					mu.Unlock()
				}
			})
		}
	}
	wg.Wait()
	return statuses
}

func TestPrometheusGetsTheRightRateOfEachCounter(t *testing.T) {
	program := os.Getenv("PILFER_PROMETHEUS")
	if program == "" {
		t.Skip("set PILFER_PROMETHEUS to the path of a Prometheus server, as .ci/run prometheus does")
	}
	const workers = 2
	p := launch(t, "-workers", strconv.Itoa(workers), "-queue-size", "16", "-max-uploads", "256", "-shed-delay", "20ms")
	defer func() {
		p.interrupt()
		for p.log.Scan() {
			t.Log(p.log.Text())
		}
	}()
	s := startScraper(t, program, p.url)

	s.load() // so that each tenant's series exist
	from, before := s.atRest()
	statuses := s.load()
	to, after := s.atRest()

	// The window reaches from one scrape to another, so rate has nothing to extrapolate.
	window, seconds := fmt.Sprintf("[%dms]", to.Sub(from).Milliseconds()+1), to.Sub(from).Seconds()
	increase := func(series string) float64 { return s.query(to, "sum(rate(%s%s))", series, window) * seconds }
	require.Greater(t, len(before), 100)
	for series, start := range before {
		require.Contains(t, after, series)
		want := after[series] - start
		assert.InDelta(t, want, increase(series), want/100+1e-9, series)
		assert.Zero(t, s.query(to, "resets(%s[1h])", series), series)
	}

	// The rates also agree with what the clients saw, and with what the workers can do.
	answers := func(status int) (n float64) {
		for _, byStatus := range statuses {
			n += float64(byStatus[status])
		}
		return n
	}
	for series, want := range map[string]float64{
		`pilfer_tasks_completed_total`:                         answers(200),
		`pilfer_tasks_failed_total`:                            answers(422),
		`pilfer_tasks_rejected_total`:                          answers(429),
		`thumbnail_responses_total{code="429"}`:                answers(429),
		`thumbnail_uploads_total{outcome="failed"}`:            answers(415),
		`pilfer_tenant_tasks_submitted_total{tenant="steady"}`: float64(statuses["steady"][200]),
		`pilfer_tenant_tasks_rejected_total{tenant="flooder"}`: float64(statuses["flooder"][429]),
	} {
		assert.InEpsilon(t, want, increase(series), 0.01, series)
	}
	for _, series := range []string{"pilfer_tenant_time_seconds_total", "pilfer_queue_time_seconds_total", "pilfer_worker_busy_seconds_total"} {
		assert.Positive(t, increase(series), series)
		assert.LessOrEqual(t, increase(series)/seconds, 1.05*workers, series)
	}
}
