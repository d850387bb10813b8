//go:build unix

package browsertest

import (
	"bufio"
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/stats"
)

// startService builds and starts the example.
func startService(t *testing.T, args ...string) (service *exec.Cmd, address string) {
	program := filepath.Join(t.TempDir(), "service")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-C", "../../../examples/service", "-o", program, ".").CombinedOutput()
	require.NoError(t, err, "%s", output)

	service = exec.CommandContext(t.Context(), program, append(args, "-addr", "127.0.0.1:0")...)
	stderr, err := service.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, service.Start())
	line, err := bufio.NewReader(stderr).ReadString('\n')
	require.NoError(t, err)
	return service, regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
}

// beginUpload returns once the service waits for the body of a tenant's request.
func beginUpload(t *testing.T, address, tenant, query string) (net.Conn, *bufio.Reader) {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /thumbnail?%s HTTP/1.1\r\nHost: localhost\r\nX-Tenant: %s\r\n"+
		"Content-Length: 9\r\nExpect: 100-continue\r\n\r\n", query, tenant)
	require.NoError(t, err)
	answers := bufio.NewReader(conn)
	require.Equal(t, http.StatusContinue, statusOf(t, answers))
	return conn, answers
}

func statusOf(t *testing.T, answers *bufio.Reader) int {
	response, err := http.ReadResponse(answers, nil)
	require.NoError(t, err)
	response.Body.Close()
	return response.StatusCode
}

func post(t *testing.T, address, tenant string, body []byte) int {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/thumbnail", bytes.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("X-Tenant", tenant)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	response.Body.Close()
	return response.StatusCode
}

func TestExampleTellsHowUploadsEndedAndAgreesWithItsMetrics(t *testing.T) {
	needBrowser(t)
	_, address := startService(t, "-max-uploads", "1", "-shed-delay", "0s", "-timeout", "2m")
	b := openTab(t, "http://"+address)

	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	assert.Equal(t, http.StatusOK, post(t, address, "acme", picture.Bytes()))
	assert.Equal(t, http.StatusUnsupportedMediaType, post(t, address, "acme", []byte("text")))
	_, answers := beginUpload(t, address, "acme", "timeout=1s")
	assert.Equal(t, http.StatusRequestTimeout, statusOf(t, answers))
	beginUpload(t, address, "acme", "")
	assert.Equal(t, http.StatusTooManyRequests, post(t, address, "acme", nil))

	b.poll()
	b.poll() // The second shows no rates beside the totals.
	uploads := slices.Index(b.column("#queues", "Queue"), "uploads before the runtime")
	for _, heading := range []string{"Completed", "Failed", "Timed out", "Rejected"} {
		assert.Equal(t, "1", b.column("#queues", heading)[uploads], heading)
	}
	assert.Equal(t, "0 1 in all", b.tile("Completed/s"))
	assert.Equal(t, "0 0 in all, and 1 before the runtime", b.tile("Rejected/s"))
	metrics := fetch(t, "http://"+address+"/metrics")
	assert.Regexp(t, `\npilfer_tasks_completed_total\{.*\} 1\n#`, metrics)
	assert.Regexp(t, `\npilfer_tasks_rejected_total\{.*\} 0\n#`, metrics)
	assert.Contains(t, metrics, "\nthumbnail_uploads_rejected_total 1\n")
}

func TestSlowUploadsAreFullButNotStalled(t *testing.T) {
	s := openScene(t)
	s.pass(5, func(s *stats.Snapshot, q *stats.Queue) {
		levels := []stats.Level{{Priority: "normal", Suspended: 8, Full: true}}
		s.Queues = []stats.Queue{*q, {Name: "uploads", External: true, Size: 8, Full: true, Levels: levels}}
	})
	assert.Equal(t, "full", s.text("#state"))
	assert.Equal(t, "full uploads: priority normal (size 8) is full, with 8 under way.", s.text("#trouble"))
}

func TestExampleShowsRefusedUploadsAndItsStop(t *testing.T) {
	needBrowser(t)
	service, address := startService(t, "-max-uploads", "1", "-shed-delay", "0s", "-timeout", "2m")
	b := openTab(t, "http://"+address)
	assert.Equal(t, "running", b.text("#state"))

	slow, _ := beginUpload(t, address, "flooder", "")
	for _, tenant := range []string{"flooder", "flooder", "steady"} {
		assert.Equal(t, http.StatusTooManyRequests, post(t, address, tenant, nil))
	}
	b.poll()
	assert.Contains(t, b.text("#trouble"), "rejecting uploads: 3 of 4 submissions rejected")
	assert.Contains(t, b.text("#trouble"),
		"flooder was refused 2 times, last by its own bound of 1. steady was refused 1 time, last by the shared bound of 1.")

	require.NoError(t, service.Process.Signal(os.Interrupt))
	for !strings.Contains(b.text("#state"), "closing") { // until the signal has arrived
		b.poll()
		require.NotEqual(t, "unreachable", b.text("#state"))
	}

	slow.Close()
	require.NoError(t, service.Wait())
	b.poll()
	assert.Equal(t, "unreachable", b.text("#state"))
	assert.Contains(t, b.text("#contact"), "when the runtime was closing")
}
