package browsertest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/stats"
)

// resize returns once the page has heard of the window's new size, which it does before the next frame.
func (b *tab) resize(width, height int64) {
	b.do(chromedp.EmulateViewport(width, height))
	b.run("new Promise(requestAnimationFrame).then(() => null)")
}

// cutOff returns the text of each cell or button that sticks out of the side of its
// box, or that is too small for its content.
func (b *tab) cutOff() []string {
	return eval[[]string](b, `[...document.querySelectorAll("tbody :is(th, td, button), #tiles dd, #trouble li")].filter(e => {
		const own = e.getBoundingClientRect(), box = e.closest(".scroll, section, #tiles > div").getBoundingClientRect();
		return own.left < box.left - 1 || own.right > box.right + 1 || e.scrollWidth > e.clientWidth + 1;
	}).map(e => e.innerText)`)
}

func TestNoFigureIsCutOffAtAnyWidth(t *testing.T) {
	s := openScene(t)
	s.pass(2, inTrouble, completing(66))
	for _, width := range []int64{390, 320, 600, 768, 1024, 1280} {
		s.resize(width, 844)
		assert.Empty(t, s.cutOff(), "at %d px", width)
		assert.LessOrEqual(t, eval[int64](s.tab, "document.documentElement.scrollWidth"), width)
		assert.Equal(t, "132 66/s", s.column("#queues", "Completed")[0])
	}
	assert.Empty(t, s.texts(".cards"), "a wide window has its tables back")
}

func TestPhoneShowsTroubleAndQueuesFirst(t *testing.T) {
	s := openScene(t)
	s.resize(390, 844)
	s.pass(2, inTrouble)
	assert.Less(t, s.edge("#trouble", "top"), 200.0)
	assert.Less(t, s.edge("#queues tbody th", "top"), 844.0, "the first queue is on the first screen")
	assert.Contains(t, eval[string](s.tab, `getComputedStyle(document.querySelector("#queues td"), "::before").content`), "State")
	s.checkContrast()
}

func TestLongNamePushesNothingOutOfView(t *testing.T) {
	for _, name := range []string{strings.Repeat("W", 255) + "x", strings.Repeat("a\n", 25), strings.Repeat("語", 85)} {
		s := openScene(t)
		s.pass(1, func(s *stats.Snapshot, q *stats.Queue) {
			for i, tenant := range []string{name, "acme"} {
				s.Tenants = append(s.Tenants, stats.Tenant{Name: tenant, Queue: q.Name})
				s.Running = append(s.Running, stats.Task{ID: uint64(i + 1), Name: "thumbnail", Queue: q.Name, Tenant: tenant})
			}
		})
		for _, width := range []int64{1280, 390} {
			s.resize(width, 844)
			assert.Empty(t, s.cutOff(), "at %d px", width)
			for _, table := range []string{"#tenants", "#running"} {
				box := fmt.Sprintf(".scroll:has(%s)", table)
				assert.LessOrEqual(t, s.edge(table+" tbody tr:last-child", "bottom"), s.edge(box, "bottom")+1, "%s at %d px", table, width)
			}
		}
		s.do(chromedp.Click("#tenants .more"))
		assert.Equal(t, strings.ReplaceAll(name, "\n", `\u{a}`), s.text("#whole-name-text"))
	}
}
