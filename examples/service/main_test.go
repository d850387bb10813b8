package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A process is the command, running until it is interrupted.
type process struct {
	url       string
	log       *bufio.Scanner
	interrupt func()
	status    chan int
}

func launch(t *testing.T, args ...string) *process {
	ctx, interrupt := context.WithCancel(t.Context())
	logR, logW := io.Pipe()
	t.Cleanup(func() { logR.Close() })
	p := &process{log: bufio.NewScanner(logR), interrupt: interrupt, status: make(chan int, 1)}
	go func() {
		defer logW.Close()
		p.status <- run(ctx, append(args, "-addr", "127.0.0.1:0", "-timeout", "1m"), io.Discard, logW)
	}()
	p.url = regexp.MustCompile(`http://\S+`).FindString(p.line(t))
	return p
}

func (p *process) line(t *testing.T) string {
	require.True(t, p.log.Scan())
	return p.log.Text()
}

// beginUpload returns once the handler is waiting for the body.
func (p *process) beginUpload(t *testing.T) (body *io.PipeWriter, status <-chan int) {
	reading, answered := make(chan struct{}), make(chan int, 1)
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(reading) }})
	r, body := io.Pipe()
	t.Cleanup(func() { body.Close() })
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url+"/thumbnail", r)
	require.NoError(t, err)
	req.Header.Set("Expect", "100-continue")
	go func() {
		defer close(answered)
		if resp, err := http.DefaultClient.Do(req); err == nil {
			resp.Body.Close()
			answered <- resp.StatusCode
		}
	}()
	<-reading
	return body, answered
}

func TestInterruptAnswersOpenRequestsFirst(t *testing.T) {
	p := launch(t)
	body, status := p.beginUpload(t)
	p.interrupt()
	assert.Contains(t, p.line(t), "stopping")

	_, err := body.Write(smallPNG)
	require.NoError(t, err)
	body.Close()
	assert.Equal(t, http.StatusOK, <-status)
	assert.Contains(t, p.line(t), "stopped accepted=1 completed=1")
	assert.Zero(t, <-p.status)
}

func TestStopFailsIfARequestOutlastsTheGrace(t *testing.T) {
	p := launch(t, "-grace", "1ms")
	p.beginUpload(t)
	p.interrupt()
	assert.Contains(t, p.line(t), "stopping")
	assert.Equal(t, "service: requests were still open after the grace of 1ms", p.line(t))
	assert.Equal(t, exitFailure, <-p.status)
}

func command(t *testing.T, args ...string) (status int, stdout, stderr string) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // A server that does start stops at once.
	var out, errs bytes.Buffer
	status = run(ctx, args, &out, &errs)
	return status, out.String(), errs.String()
}

func TestCommandLine(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()

	for _, tt := range []struct {
		args   string
		status int
		says   string
	}{
		{"-h", 0, "POST /thumbnail"},
		{"-bogus", exitUsage, "not defined: -bogus"},
		{"settings.json", exitUsage, "a settings file follows -settings"},
		{"-settings missing.json", exitUsage, "missing.json"},
		{"-max-bytes 0", exitUsage, "maxBytes must be above zero, not 0"},
		{"-weights acme", exitUsage, "such as acme=4"},
		{"-weights acme=0", exitUsage, `weights: want 1 to 1000 for "acme", not 0`},
		{"-addr 127.0.0.1:0 -max-delay -1s", exitFailure, "MaxDelay: -1s is outside the range"},
		{"-shed-delay -1s", exitUsage, "shedDelay must not be negative"},
		{"-timeout -1s", exitUsage, "timeout must be above zero, not -1s"},
		{"-addr 127.0.0.1:0 -workers -1", exitFailure, "Workers: -1 is outside the range"},
		{"-addr 8080", exitFailure, "missing port"},
		{"-addr :0", exitFailure, "not a loopback address"},
		{"-addr " + taken.Addr().String(), exitFailure, "bind"},
	} {
		status, _, stderr := command(t, strings.Fields(tt.args)...)
		assert.Equal(t, tt.status, status, tt.args)
		assert.Contains(t, stderr, tt.says, tt.args)
	}
}
