package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
)

const (
	roleVariable        = "NATSWORKER_TEST_ROLE"
	primesBelowAMillion = 78_498
)

// TestMain lets the test binary stand in for a worker process, which stops when
// its standard input closes, and so does not outlive the test.
func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	url, compute := os.Args[1], countOrDie
	switch role {
	case "healthy":
		os.Exit(run(ctx, []string{"-server", url}, os.Stdout, os.Stdout))
	case "stuck": // It finishes no job, so that it is sure to die with some.
		compute = hold(func() { fmt.Println("holding") })
	}
	if err := workWith(ctx, url, compute); err != nil {
		fmt.Println(err)
		os.Exit(exitFailure)
	}
}

func workWith(ctx context.Context, url string, compute func(*pilfer.Worker, span) (int64, error)) error {
	b, err := dial(ctx, url, time.Hour, quiet)
	if err != nil {
		return err
	}
	rt, err := pilfer.New(pilfer.Config{Workers: 1})
	if err != nil {
		return err
	}
	return (&worker{broker: b, rt: rt, log: quiet, compute: compute}).run(ctx)
}

type process struct {
	*exec.Cmd
	stdin  io.Closer
	output *bufio.Scanner
}

func spawn(t *testing.T, role string, b *broker) *process {
	cmd := exec.CommandContext(t.Context(), os.Args[0], b.conn.ConnectedUrl())
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return &process{cmd, stdin, bufio.NewScanner(stdout)}
}

func (p *process) expect(t *testing.T, text string) {
	require.True(t, p.output.Scan())
	require.Contains(t, p.output.Text(), text)
}

func TestNoJobIsLostWhenOneOfTwoProcessesIsKilled(t *testing.T) {
	b := newBroker(t, 500*time.Millisecond)
	victim := spawn(t, "stuck", b)
	total := countInBackground(t, b, divide(1e6, 20))
	victim.expect(t, "holding")
	victim.expect(t, "holding")
	survivor := spawn(t, "healthy", b)
	survivor.expect(t, "working")

	require.NoError(t, victim.Process.Kill())
	assert.Error(t, victim.Wait())
	assert.EqualValues(t, primesBelowAMillion, total())
	assert.GreaterOrEqual(t, consumerInfo(t, b).Delivered.Consumer, uint64(20+2), "the victim's jobs went out again")

	require.NoError(t, survivor.stdin.Close())
	survivor.expect(t, "stopped")
	assert.NoError(t, survivor.Wait())
}

func command(ctx context.Context, args string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = run(ctx, strings.Fields(args), &out, &errs)
	return status, out.String(), errs.String()
}

func TestEmbeddedServerServesAndLeavesNothing(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	status, stdout, stderr := command(t.Context(), "-jobs 3 1e6")
	require.Zero(t, status, stderr)
	assert.Equal(t, fmt.Sprintln(primesBelowAMillion), stdout)
	assert.Contains(t, stderr, "url=nats://127.0.0.1:")
	left, err := os.ReadDir(tmp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestInterruptPrintsNoCount(t *testing.T) {
	b := newBroker(t, time.Hour)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	jobs, err := b.conn.SubscribeSync(jobSubject + "*")
	require.NoError(t, err)
	require.NoError(t, b.conn.Flush())
	go func() {
		defer interrupt()
		_, _ = jobs.NextMsgWithContext(ctx)
	}()
	status, stdout, _ := command(ctx, "-server "+b.conn.ConnectedUrl()+" 1e12")
	assert.Equal(t, exitInterrupted, status)
	assert.Empty(t, stdout)
}

func TestCommandLine(t *testing.T) {
	plain, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true})
	require.NoError(t, err)
	plain.Start()
	defer plain.Shutdown()
	require.True(t, plain.ReadyForConnections(time.Minute))

	for _, tt := range []struct {
		args   string
		status int
		says   string
	}{
		{"-h", 0, "Usage: natsworker"},
		{"1 2", exitUsage, "at most one number"},
		{"1.5", exitUsage, "whole number from 1 to 1e+12"},
		{"NaN", exitUsage, "whole number"},
		{"1e13", exitUsage, "whole number"},
		{"-jobs 0", exitUsage, "-jobs must be from 1"},
		{"-ack-wait 1ms", exitUsage, "at least 100ms"},
		{"-workers -1", exitFailure, "outside the range"},
		{"-server nats://127.0.0.1:port", exitFailure, "connecting to the server"},
		{"-server " + plain.ClientURL(), exitFailure, "has no JetStream"},
	} {
		status, _, stderr := command(t.Context(), tt.args)
		assert.Equal(t, tt.status, status, tt.args)
		assert.Contains(t, stderr, tt.says, tt.args)
	}
}
