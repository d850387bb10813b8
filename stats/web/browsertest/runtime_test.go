//go:build unix

package browsertest

import (
	"context"
	"io"
	"net/http"
	"net/http/pprof"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/web"
	"github.com/pilfer/pilfer/task"
)

// These two show in the stacks of blocked tasks.
func waitForTheBank(done <-chan struct{})   { <-done }
func waitForTheMailer(done <-chan struct{}) { <-done }

func TestBlockedTaskIsListedAndLeadsToItsStack(t *testing.T) {
	// The name has what means something to a shell, to a regular expression and to pprof.
	const name = `invoice-4711, it's "große" $HOME (a=b) 5ms`
	rt, err := runtime.New(runtime.Config{Workers: 2})
	require.NoError(t, err)
	defer rt.Close()
	done := make(chan struct{})
	defer close(done)
	block := func(name string, wait func(<-chan struct{})) {
		blocked := make(chan struct{})
		_, err := runtime.Submit(t.Context(), rt, func(context.Context) (int, error) {
			runtime.Blocking(func() { close(blocked); wait(done) })
			return 0, nil
		}, task.WithName(name))
		require.NoError(t, err)
		<-blocked
	}
	block(name, waitForTheBank)
	block(name+" again", waitForTheMailer)

	mux := http.NewServeMux()
	mux.Handle("/debug/pilfer", web.Page(rt))
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	b := openTab(t, serve(t, mux)+"/debug/pilfer")
	assert.Equal(t, []string{name, name + " again"}, b.column("#running", "Task"))
	assert.Equal(t, []string{"suspended", "suspended"}, b.column("#running", "State"))

	b.do(chromedp.Click("#running button"))
	command := exec.CommandContext(t.Context(), "sh", "-c", b.text("#stack-command"))
	command.Env = append(os.Environ(), "PPROF_TMPDIR="+t.TempDir())
	stacks, err := command.CombinedOutput()
	require.NoError(t, err, "%s", stacks)
	assert.Contains(t, string(stacks), "waitForTheBank")
	assert.NotContains(t, string(stacks), "waitForTheMailer")

	response, err := http.Get(eval[string](b, `document.querySelector("#stack-link").href`))
	require.NoError(t, err)
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(profile), b.text("#stack-label"))
}
