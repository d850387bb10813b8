package browsertest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/stats"
)

// strokes returns the number of unbroken pieces in the line of completed tasks.
func (s *scene) strokes() int {
	return strings.Count(eval[string](s.tab, `document.querySelector(".plot path.green").getAttribute("d")`), "M")
}

func (s *scene) setHidden(hidden string) {
	s.run(`Object.defineProperty(document, "hidden", { value: ` + hidden + `, configurable: true }), null`)
}

func TestHistoryStartsAfreshAfterAnUnseenRestart(t *testing.T) {
	s := openScene(t)
	s.pass(3, completing(1000))
	s.pass(1, func(s *stats.Snapshot, _ *stats.Queue) {
		later := s.Uptime + time.Second
		*s = idle()
		s.Started, s.Uptime, s.Completed = s.Started.Add(time.Hour), later, 9000
	})
	assert.Equal(t, "– 9k in all", s.tile("Completed/s"))
	assert.Zero(t, s.strokes())
	s.pass(1, completing(7))
	assert.Equal(t, "7 9.01k in all", s.tile("Completed/s"))
}

func restarting(later time.Duration) change {
	return func(s *stats.Snapshot, _ *stats.Queue) {
		started := s.Started.Add(later)
		*s = idle()
		s.Started, s.Uptime = started, time.Second
	}
}

func TestRestartIsAnnouncedAndStaysNoted(t *testing.T) {
	s := openScene(t)
	s.pass(1, nothing)
	s.poll() // The same uptime twice is no restart.
	assert.Empty(t, s.texts("#restart"))

	s.pass(1, restarting(time.Hour))
	assert.Equal(t, "restarted", s.text("#state"))
	assert.Regexp(t, `^The service restarted at \d.*\. Its counts and charts start anew\.$`, s.text("#restart"))
	s.pass(1, func(s *stats.Snapshot, _ *stats.Queue) { s.Uptime = time.Hour })
	assert.Equal(t, "running", s.text("#state"))
	assert.Contains(t, s.text("#restart"), "The service restarted")

	s.do(chromedp.Click("#pause"))
	s.pass(1, restarting(time.Hour))
	assert.Contains(t, s.text("#restart"), "The figures below are from before that. The process has changed 2 times")
	s.pass(1, restarting(-time.Minute))
	assert.Contains(t, s.text("#restart"), "Another process answers")
}

// setClock stops the browser's clock at a time of a day in May 2030, and returns that time as the page prints it.
func (s *scene) setClock(day, hour, minute int) string {
	return eval[string](s.tab, fmt.Sprintf(`{
		const now = new Date(2030, 4, %d, %d, %d).getTime();
		window.RealDate ??= Date;
		window.Date = class extends RealDate {
			constructor(...parts) { super(...parts.length ? parts : [now]); }
			static now() { return now; }
		};
		new Date().toLocaleTimeString().replace(/\s/g, " ");
	}`, day, hour, minute))
}

func TestPausedFiguresKeepTheirDateWhenContactIsLost(t *testing.T) {
	s := openScene(t)
	paused := s.setClock(1, 10, 0)
	s.pass(1, completing(10))
	s.do(chromedp.Click("#pause"))
	lost := s.setClock(1, 10, 5)
	s.pass(1, completing(10))
	s.answerWith(hangUp)
	s.poll()
	assert.Equal(t, "No contact since "+lost+". The server does not answer. The figures below are from "+paused+". Trying again.", s.text("#contact"))
	assert.Equal(t, "Updates are paused. The figures are from "+paused+".", s.text("#held"))

	s.do(chromedp.Click("#pause"))
	assert.Contains(t, s.text("#contact"), "The figures below are from then.")
	assert.Contains(t, s.tile("Completed/s"), "20 in all")

	s.setClock(2, 9, 0)
	s.poll()
	assert.Contains(t, s.text("#contact"), "2030", "a time of another day has its date")
}

func TestHiddenTabAsksNothingAndLeavesAGap(t *testing.T) {
	s := openScene(t)
	s.pass(2, completing(10))
	s.setHidden("true")
	s.pass(5, completing(10))
	assert.Equal(t, "10 20 in all", s.tile("Completed/s"))
	s.setHidden("false")
	s.pass(2, completing(10))
	assert.Equal(t, 2, s.strokes())
	assert.Empty(t, s.texts("#contact"))
}

func TestLostContactLeavesAGapAndAPlainNote(t *testing.T) {
	s := openScene(t)
	s.pass(3, inTrouble, completing(10))
	s.answerWith(hangUp)
	s.pass(6, completing(10))
	assert.Equal(t, "unreachable", s.text("#state"))
	assert.Regexp(t, `^No contact since \d+:\d\d:\d\d[ APM]*\. The server does not answer\. The figures below are from then\. Trying again\.$`,
		s.text("#contact"))
	s.checkContrast()

	s.answerWith(nil)
	s.pass(2, completing(10))
	assert.Regexp(t, `^There was no contact from \d.* to \d`, s.text("#contact"))
	assert.Equal(t, 2, s.strokes())
	assert.Equal(t, 1, eval[int](s.tab, `document.querySelector(".plot").querySelectorAll(".gap").length`))
}

func TestEachBadAnswerIsPutInPlainWords(t *testing.T) {
	s := openScene(t)
	s.pass(1, func(s *stats.Snapshot, _ *stats.Queue) { s.Closing = true })
	text := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
	}
	for _, tc := range []struct {
		answer http.HandlerFunc
		want   string
	}{
		{http.NotFound, "answers with status 404."},
		{text("<html>Sign in"), "answers with something else"},
		{text("{}"), "answers with something else"},
		{text("null"), "answers with something else"},
		{func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "does not answer."},
	} {
		s.answerWith(tc.answer)
		s.poll()
		assert.Contains(t, s.text("#contact"), ", when the runtime was closing. The server "+tc.want)
	}
}
