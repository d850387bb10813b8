package browsertest

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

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
