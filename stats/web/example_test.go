package web_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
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

func ExamplePage() {
	rt, err := runtime.New(runtime.Config{Name: "api"})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	mux := http.NewServeMux()
	mux.Handle("/debug/pilfer", web.Page(rt))
	mux.HandleFunc("/debug/pprof/", pprof.Index) // so that the page can show a task's stack

	// A program would serve mux on an address that only its operators reach.
	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/debug/pilfer", nil))
	fmt.Println(w.Code, w.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}

func ExampleReadiness() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	batch, err := rt.NewQueue(runtime.QueueConfig{Name: "batch", Size: 1})
	if err != nil {
		log.Fatal(err)
	}
	batch.Pause()
	if err := batch.TryGo(func() {}); err != nil {
		log.Fatal(err)
	}

	// The batch queue is meant to run full, so the second check leaves it out.
	for _, check := range []http.Handler{web.Readiness(rt), web.Readiness(rt, "default")} {
		w := httptest.NewRecorder()
		check.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/readyz", nil))
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 503 saturated: queue "batch" is full
	// 200 ok
}
