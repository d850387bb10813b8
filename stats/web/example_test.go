package web_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/web"
)

func Example() {
	rt, err := runtime.New(runtime.Config{Name: "api"})
	if err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.Handle("/livez", web.Liveness(rt, 30*time.Second))
	mux.Handle("/readyz", web.Readiness(rt))
	mux.Handle("/debug/pilfer", web.Page(rt))
	mux.Handle("/debug/pilfer.json", web.JSON(rt))

	probe := func(path string) {
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Print(path, " ", w.Code, " ", w.Body)
	}
	probe("/readyz")
	rt.Close()
	probe("/readyz")
	probe("/livez")
	// Output:
	// /readyz 200 ok
	// /readyz 503 closing
	// /livez 200 ok
}
