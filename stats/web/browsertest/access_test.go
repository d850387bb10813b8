package browsertest

import (
	_ "embed"
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

//go:embed testdata/contrast.js
var contrastScript string

// checkContrast holds all visible text to WCAG's level AA, in both color schemes.
func (b *tab) checkContrast() {
	b.t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(b.t, err)
		contrasts := eval[map[string]float64](b, contrastScript)
		assert.Greater(b.t, len(contrasts), 50)
		for text, contrast := range contrasts {
			assert.GreaterOrEqual(b.t, contrast, 4.5, "%q in the %s scheme", text, scheme)
		}
	}
}

// edge returns where a side of an element lies in the window.
func (b *tab) edge(selector, side string) float64 {
	return eval[float64](b, fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().%s", selector, side))
}

func (b *tab) focused() string {
	return eval[string](b, `(e => e.getAttribute("aria-labelledby") ?? e.ariaLabel ?? e.innerText)(document.activeElement)`)
}

func TestAllTextHasEnoughContrast(t *testing.T) {
	s := openScene(t)
	s.pass(2, inTrouble)
	s.do(chromedp.Click("#pause"), chromedp.Click("#running button"))
	s.checkContrast()
}

func TestNamesOfUsualLengthAreShownWhole(t *testing.T) {
	s := openScene(t)
	s.pass(1, inTrouble)
	for _, width := range []int64{1280, 390} {
		s.resize(width, 900)
		assert.Equal(t, []string{"default", longName + "green", longName + "blue"}, s.column("#queues", "Queue"))
		assert.True(t, eval[bool](s.tab, `[...document.querySelectorAll("#queues th, #queues bdi")]
			.every(e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight)`), "no name is cut off at %d px", width)
	}
}

func TestSelectionPausesUpdates(t *testing.T) {
	s := openScene(t)
	s.pass(1, completing(10))
	s.run(`getSelection().selectAllChildren(document.querySelector("#tiles .value"))`)
	s.pass(2, completing(99))
	assert.Equal(t, "10", eval[string](s.tab, "getSelection().toString()"))
	assert.Regexp(t, `^Updates are paused while text is selected\. The figures are from \d`, s.text("#held"))

	s.run("getSelection().removeAllRanges()")
	s.pass(1, completing(99))
	assert.Equal(t, "99 307 in all", s.tile("Completed/s"))
	assert.Empty(t, s.texts("#held"))
}

func TestButtonPausesTheFiguresButNotTheState(t *testing.T) {
	s := openScene(t)
	s.pass(1, completing(10))
	s.do(chromedp.Click("#pause"))
	s.pass(2, inTrouble, completing(99))
	assert.Equal(t, "10 10 in all", s.tile("Completed/s"))
	assert.Contains(t, s.text("#state"), "rejecting")

	s.do(chromedp.Click("#pause"))
	assert.Equal(t, "99 208 in all", s.tile("Completed/s"))
	assert.Equal(t, 1, s.strokes())
}

func TestOnlyChangesAreAnnounced(t *testing.T) {
	s := openScene(t)
	s.pass(2, inTrouble)
	s.run(`window.announced = 0;
		for (const region of document.querySelectorAll("[role=status], [role=alert], [aria-live]")) {
			new MutationObserver(() => announced++).observe(region, { subtree: true, childList: true, characterData: true, attributes: true });
		}`)
	s.pass(3, inTrouble)
	assert.Zero(t, eval[int](s.tab, "announced"))
	s.answerWith(hangUp)
	s.pass(3, nothing)
	assert.Equal(t, 1, eval[int](s.tab, "announced"))
}

func TestKeyboardReachesEverythingAndKeepsItsPlace(t *testing.T) {
	s := openScene(t)
	s.pass(1, inTrouble)
	for _, want := range []string{
		"Pause updates", "JSON", "queues-title", "tenants-title", "running-title", "Stack of task invoice-4711",
		"Stack of queue " + longName + "blue", "workers-title",
	} {
		s.do(chromedp.KeyEvent(kb.Tab))
		s.pass(1, inTrouble)
		assert.Equal(t, want, s.focused())
	}
	// Chromium would stop at a box that scrolls anyway, but Safari would not.
	assert.Len(t, s.texts(`[tabindex="0"] > table`), len(s.texts("table")))

	s.do(chromedp.Focus("#running button"), chromedp.KeyEvent(kb.Enter))
	assert.Equal(t, "Stack of invoice-4711, ID 7", s.text("dialog h2"))
	s.run(`getSelection().selectAllChildren(document.querySelector("#stack-command"))`)
	s.do(chromedp.KeyEvent(kb.Escape))
	assert.Equal(t, "Stack of task invoice-4711", s.focused())
	s.pass(1, inTrouble)
	assert.Empty(t, s.texts("#held"), "a selection in the closed dialog holds nothing")
}
