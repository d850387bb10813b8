package web

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/pilfer/pilfer/stats"
)

var (
	//go:embed page/index.html
	pageHTML string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/script.js
	pageScript string
)

// Page returns a handler that serves a live view of src: throughput, latency,
// steals, queues and workers. The page loads nothing from elsewhere. While it is
// visible it asks its own URL, with the query "json", for a snapshot once a
// second, so it works at any path and behind a proxy.
func Page(src stats.Source) http.Handler {
	// The document is the same for every runtime. Names reach the browser as JSON
	// alone, and the policy forbids the script to turn a string into markup.
	style, script := lf(pageStyle), lf(pageScript)
	document := strings.NewReplacer("/*style*/", style, "/*script*/", script).Replace(pageHTML)
	policy := "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; " +
		"require-trusted-types-for 'script'; style-src " + digest(style) + "; script-src " + digest(script)

	snapshot := JSON(src)
	return readOnly(src, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("json") {
			snapshot.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		fmt.Fprint(w, document)
	})
}

// lf undoes a checkout's CRLF line ends, as a browser does before it hashes.
func lf(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// digest returns the policy's source expression that allows exactly this text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
