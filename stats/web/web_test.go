package web_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/web"
)

// fake is a source that a test changes between requests.
type fake struct{ stats.Snapshot }

func (f *fake) Stats() stats.Snapshot { return f.Snapshot }

func request(h http.Handler, method, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

func get(h http.Handler) *httptest.ResponseRecorder { return request(h, http.MethodGet, "/") }

const markup = `</script><img src=x>`

func TestHandlersAreReadOnlyAndUncached(t *testing.T) {
	src := new(fake)
	for _, h := range []http.Handler{web.JSON(src), web.Page(src), web.Readiness(src), web.Liveness(src, time.Second)} {
		for method, want := range map[string]int{
			http.MethodGet: http.StatusOK, http.MethodHead: http.StatusOK,
			http.MethodPost: http.StatusMethodNotAllowed, http.MethodDelete: http.StatusMethodNotAllowed,
		} {
			w := request(h, method, "/")
			assert.Equal(t, want, w.Code, method)
			assert.Equal(t, "no-store", w.Header().Get("Cache-Control"))
			assert.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"))
		}
	}
}

func TestSnapshotIsServedAsJSON(t *testing.T) {
	src := &fake{stats.Snapshot{Name: markup, Completed: 3, Queues: []stats.Queue{{Name: markup}}}}
	for _, w := range []*httptest.ResponseRecorder{
		get(web.JSON(src)),
		request(web.Page(src), http.MethodGet, "/any/path?json"),
	} {
		assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
		assert.NotContains(t, w.Body.String(), "<")
		var got stats.Snapshot
		require.NoError(t, json.Unmarshal(w.Body.Bytes(), &got))
		assert.Equal(t, src.Snapshot, got)
	}
}

func TestPageIsSelfContainedAndHoldsNoNames(t *testing.T) {
	w := get(web.Page(&fake{stats.Snapshot{Name: markup}}))
	page, policy := w.Body.String(), w.Header().Get("Content-Security-Policy")
	assert.NotContains(t, page, markup)
	assert.NotRegexp(t, `(src|href)="(https?:)?/`, page)
	assert.Contains(t, policy, "default-src 'none'")
	assert.Contains(t, policy, "require-trusted-types-for 'script'")

	for _, tag := range []string{"style", "script"} {
		inline := regexp.MustCompile(`(?s)<` + tag + `[^>]*>(.{100,}?)</` + tag + `>`).FindStringSubmatch(page)
		require.NotNil(t, inline, tag)
		sum := sha256.Sum256([]byte(inline[1]))
		assert.Contains(t, policy, tag+"-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'")
	}
}

func TestBadArgumentsPanicAtSetUp(t *testing.T) {
	assert.PanicsWithValue(t, "web: nil source", func() { web.Page(nil) })
	assert.PanicsWithValue(t, "web: nil source", func() { web.JSON((*fake)(nil)) })
	assert.PanicsWithValue(t, "web: Liveness limit is 0s, must be positive", func() { web.Liveness(new(fake), 0) })
}
