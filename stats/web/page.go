package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/pilfer/pilfer/stats"
)

//go:embed page
var pageFiles embed.FS

// pageStallLimit says when the page speaks up, and is a matter of taste: long enough
// that a healthy service stays green.
const pageStallLimit = 3 * time.Second

// Page returns a handler that serves a live view of src: what is wrong, then its
// queues, started tasks, tenants, throughput, latency and workers. The page loads
// nothing from elsewhere. While it is visible it asks its own URL, with the query
// "json", for a snapshot once a second, so it works at any path and behind a proxy.
//
// The page shows a task's stack if the same server has net/http/pprof at /debug/pprof/.
func Page(src stats.Source) http.Handler {
	// The document is the same for every runtime. Names reach the browser as JSON
	// alone, and the policy forbids the script to turn a string into markup.
	style, script := pageFile("style.css"), bundle("main.js", map[string]bool{})
	document := strings.NewReplacer("/*style*/", style, "/*script*/", script).Replace(pageFile("index.html"))
	policy := "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; " +
		"require-trusted-types-for 'script'; style-src " + digest(style) + "; script-src " + digest(script)

	// A stall is measured in uptime, as is every time on the page.
	dog := &watchdog{source: src, limit: pageStallLimit, clock: func(s *stats.Snapshot) time.Time { return s.Started.Add(s.Uptime) }}
	return readOnly(src, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("json") {
			s, stall := dog.look()
			writeJSON(w, pageData{s, stall.length, stall.pileUp})
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		fmt.Fprint(w, document)
	})
}

// pageData is what the page asks for each second.
type pageData struct {
	stats.Snapshot
	Stalled time.Duration `json:"stalledNs,omitempty"`
	PileUp  bool          `json:"pileUp,omitempty"` // the stall is one of blocked workers
}

var importLine = regexp.MustCompile(`(?m)^import \{.*\} from "\./(.+)";$`)

// bundle returns a module of the script with each import replaced by the module
// that it names, unless that is included already. All then share one scope, so
// their top-level names must differ.
func bundle(module string, included map[string]bool) string {
	if included[module] {
		return ""
	}
	included[module] = true
	return importLine.ReplaceAllStringFunc(pageFile(module), func(line string) string {
		return bundle(importLine.FindStringSubmatch(line)[1], included)
	})
}

// pageFile undoes a checkout's CRLF line ends, as a browser does before it hashes.
func pageFile(name string) string {
	text, err := pageFiles.ReadFile("page/" + name)
	if err != nil {
		panic(err) // The files are part of the program.
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// digest returns the policy's source expression that allows exactly this text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
