// Package web has HTTP handlers that show a runtime from outside: health checks,
// its snapshot as JSON, and a live page.
//
// The package registers nothing; mount each handler at a path of your choice.
// All are read-only, answer GET and HEAD alone, and do no work between requests.
// They do not authenticate, and they reveal the names of the runtime and of its
// queues, tasks and tenants, so serve them where you would serve net/http/pprof.
// Each constructor panics if its source is nil.
package web

import (
	"encoding/json"
	"net/http"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/internal/export"
)

// JSON returns a handler that answers with src's [stats.Snapshot].
func JSON(src stats.Source) http.Handler {
	return readOnly(src, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, src.Stats()) })
}

func writeJSON[T stats.Snapshot | pageData](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails if the client has left.
}

// readOnly wraps a handler of src in what all of them share. It panics if src is
// nil, so that the mistake shows at start-up and not at the first request.
func readOnly(src stats.Source, serve http.HandlerFunc) http.Handler {
	if src == nil || export.IsNilPointer(src) {
		panic("web: nil source")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "read-only: use GET or HEAD", http.StatusMethodNotAllowed)
			return
		}
		serve(w, r)
	})
}
