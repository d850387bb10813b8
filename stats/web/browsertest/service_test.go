//go:build unix

package browsertest

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestExampleShowsRefusedUploadsAndItsStop(t *testing.T) {
	needBrowser(t)
	service, address := startService(t, "-max-uploads", "1", "-shed-delay", "0s", "-timeout", "2m")
	b := openTab(t, "http://"+address)
	assert.Equal(t, "running", b.text("#state"))

	slow, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer slow.Close()
	_, err = io.WriteString(slow, "POST /thumbnail HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
	require.NoError(t, err)
	_, err = bufio.NewReader(slow).ReadString('\n') // The handler now waits for the body.
	require.NoError(t, err)

	refused, err := http.Post("http://"+address+"/thumbnail", "image/png", strings.NewReader(""))
	require.NoError(t, err)
	refused.Body.Close()
	assert.Equal(t, http.StatusTooManyRequests, refused.StatusCode)
	b.poll()
	assert.Contains(t, b.text("#trouble"), "rejecting uploads: 1 of 2 submissions rejected")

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
