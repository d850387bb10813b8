package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// patience bounds one round, set-up included, so that a contestant that hangs
// fails instead of stopping the run.
const patience = time.Minute

// A process is the runner's side of the protocol described at [Serve].
type process struct {
	cmd      *exec.Cmd
	kill     context.CancelFunc
	requests io.WriteCloser
	replies  *json.Decoder
	stderr   bytes.Buffer // readable once cmd.Wait has returned
}

func start(ctx context.Context, argv, env []string) (*process, error) {
	ctx, kill := context.WithCancel(ctx)
	p := &process{cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), kill: kill}
	p.cmd.Env = append(os.Environ(), env...)
	p.cmd.Stderr = &p.stderr
	p.cmd.WaitDelay = time.Second
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, p.cmd.Start()); err != nil {
		kill()
		return nil, err
	}
	p.requests, p.replies = stdin, json.NewDecoder(stdout)
	return p, nil
}

// round asks for one round. After an error the process is gone.
func (p *process) round() (Sample, error) {
	watchdog := time.AfterFunc(patience, p.kill)
	var s Sample
	_, err := io.WriteString(p.requests, "\n")
	if err == nil {
		err = p.replies.Decode(&s)
	}
	if !watchdog.Stop() {
		err = fmt.Errorf("no reply in %v", patience)
	}
	if err != nil {
		return s, fmt.Errorf("%w: %w", err, cmp.Or(p.close(), io.ErrUnexpectedEOF))
	}
	return s, nil
}

// close ends the process and waits for it. A second call does nothing.
func (p *process) close() error {
	if p.cmd.ProcessState != nil {
		return nil
	}
	defer p.kill()
	defer time.AfterFunc(patience, p.kill).Stop()
	p.requests.Close()
	if err := p.cmd.Wait(); err != nil {
		return fmt.Errorf("%w\n%.4000s", err, p.stderr.Bytes())
	}
	return nil
}

// peakMemory returns the process's highest resident set, where Linux tells it.
// The figure in the exit status will not do: it starts from the parent's.
func (p *process) peakMemory() (float64, bool) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, false
	}
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kib float64
	_, err = fmt.Sscan(string(rest), &kib)
	return kib * 1024, err == nil
}
