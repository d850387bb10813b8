//go:build unix

package browsertest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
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

	assert.Contains(t, fetch(t, eval[string](b, `document.querySelector("#stack-link").href`)), b.text("#stack-label"))
}

func fetch(t *testing.T, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

// showStack presses the button in a row of the started tasks, and returns the stack
// or the note that the dialog then shows.
func (b *tab) showStack(row int) string {
	b.do(chromedp.Click(fmt.Sprintf("#running tbody tr:nth-child(%d) button", row)), chromedp.WaitReady("#stack[aria-busy=false]"))
	defer b.do(chromedp.Click("#stack .close"))
	return b.text("#stack-text, #stack-note")
}

func TestStackIsThatOfOneTaskAmongItsNamesakes(t *testing.T) {
	rt, err := runtime.New(runtime.Config{Workers: 4})
	require.NoError(t, err)
	defer rt.Close()
	ctx, release := context.WithCancel(t.Context())
	defer release()
	start := func(wait func(<-chan struct{})) *task.Future[int] {
		started := make(chan struct{})
		f, err := runtime.Submit(ctx, rt, func(ctx context.Context) (int, error) {
			close(started)
			wait(ctx.Done())
			return 0, nil
		}, task.WithName("thumbnail"))
		require.NoError(t, err)
		<-started
		return f
	}
	first := start(waitForTheMailer)
	start(waitForTheMailer)
	start(waitForTheBank)
	start(waitForTheMailer)

	mux := http.NewServeMux()
	mux.Handle("/", web.Page(rt))
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	b := openTab(t, serve(t, mux))
	require.Len(t, b.column("#running", "Task"), 4)
	stack := b.showStack(3)
	assert.Len(t, regexp.MustCompile(`goroutine \d+ \[`).FindAllString(stack, -1), 1, stack)
	assert.Contains(t, stack, "waitForTheBank")

	// The page still lists the first task, when its worker has gone on to another.
	first.Cancel()
	<-first.Done()
	start(waitForTheBank)
	assert.Equal(t, "This task has ended.", b.showStack(1))
}

func TestStackSaysWhyThereIsNone(t *testing.T) {
	s := openScene(t)
	s.pass(1, func(s *stats.Snapshot, _ *stats.Queue) { s.Running = []stats.Task{{Goroutine: 9}, {}} })
	assert.Contains(t, s.showStack(1), "It needs net/http/pprof.")
	assert.Equal(t, "The goroutine of this task is not known.", s.showStack(2))
}
