package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// closeBrowser is set once the browser has started.
var closeBrowser = func() {}

func TestMain(m *testing.M) {
	defer func() { closeBrowser() }()
	m.Run()
}

func findBrowser() string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// browser starts the one browser that all tests share.
var browser = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findBrowser()), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.StartTimeout(patience))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator)
	closeBrowser = func() {
		_ = chromedp.Cancel(ctx) // If it does not close, stop kills it.
		stop()
	}
	return ctx, chromedp.Do(ctx)
})

// patience bounds a test, on however slow a machine.
const patience = 2 * time.Minute

// instruments runs before the page's script. It replaces the wait between two
// requests with one that the test ends, and collects what goes wrong.
const instruments = `
	let wake, asleep;
	const nextSleep = () => new Promise(resolve => asleep = resolve);
	window.setTimeout = resolve => { wake = resolve; asleep(); };
	window.firstPoll = nextSleep();
	window.poll = () => { const done = nextSleep(); wake(); return done; };

	window.faults = [];
	addEventListener("error", e => faults.push(e.message));
	addEventListener("unhandledrejection", e => { faults.push(String(e.reason.stack)); asleep(); });
	addEventListener("securitypolicyviolation", e => faults.push(e.violatedDirective));
`

// A tab shows the page. It asks for a snapshot when it opens, and then at each poll.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func needBrowser(t *testing.T) {
	if findBrowser() == "" {
		require.NotEqual(t, "required", os.Getenv("PILFER_BROWSER"), "there is no chromium or Chrome on PATH")
		t.Skip("there is no chromium or Chrome on PATH")
	}
}

func openTab(t *testing.T, url string) *tab {
	needBrowser(t)
	parent, err := browser()
	require.NoError(t, err)
	ctx, closeTab := chromedp.NewContext(parent)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx))
	ctx, cancel := context.WithTimeout(ctx, patience)
	t.Cleanup(cancel)

	b := &tab{t, ctx}
	_, err = chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: instruments})
	require.NoError(t, err)
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(url))
	require.Empty(t, eval[[]string](b, "faults"))
	b.run("firstPoll")
	t.Cleanup(func() { assert.Empty(t, eval[[]string](b, "faults")) })
	return b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, actions...))
}

// eval returns the value of a script, once it has one if it is a promise.
func eval[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, script)
	return value
}

func (b *tab) run(script string) {
	b.t.Helper()
	eval[chromedp.Void](b, script)
}

// poll returns when the page has asked for one more snapshot and dealt with the answer.
func (b *tab) poll() {
	b.t.Helper()
	b.run("poll()")
}

// texts returns what can be read in each visible element that matches, on one line.
func (b *tab) texts(selector string) []string {
	b.t.Helper()
	texts := eval[[]string](b, fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText)", selector))
	for i, text := range texts {
		texts[i] = strings.Join(strings.Fields(text), " ")
	}
	return texts
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(b.texts(selector), " ")
}

// tile returns the value and the detail of the tile with that title.
func (b *tab) tile(title string) string {
	b.t.Helper()
	for _, text := range b.texts("#tiles > div") {
		if rest, ok := strings.CutPrefix(text, title+" "); ok {
			return rest
		}
	}
	require.FailNow(b.t, "no such tile", title)
	return ""
}

// column returns the cells beneath a heading of a table.
func (b *tab) column(table, heading string) []string {
	b.t.Helper()
	for i, text := range b.texts(table + " thead th") {
		if text == heading {
			return b.texts(fmt.Sprintf("%s tbody tr > :nth-child(%d)", table, i+1))
		}
	}
	require.FailNow(b.t, "no such column", heading)
	return nil
}
