package main

import (
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pilfer/pilfer/stats/prom"
	"github.com/pilfer/pilfer/stats/web"
)

// routes returns all that the service answers. Only thumbnails go through the runtime's
// queues, so the rest is there when it is needed most.
func (s *service) routes() (http.Handler, error) {
	tasks, err := prom.NewCollector(prom.Config{}, s.rt)
	if err != nil {
		return nil, err
	}
	responses := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "thumbnail_responses_total",
		Help: "Answers to requests for thumbnails, by HTTP status.",
	}, []string{"code"})
	// A series starts at zero, since rate does not see the step by which one appears.
	for _, code := range []string{"200", "400", "408", "413", "415", "422", "429", "499", "500", "503", "504"} {
		responses.WithLabelValues(code)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(tasks, responses, s.uploads,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.Handle("POST /thumbnail", promhttp.InstrumentHandlerCounter(responses, http.HandlerFunc(s.serveThumbnail)))
	mux.Handle("GET /{$}", web.Page(s))
	mux.Handle("GET /stats", web.JSON(s))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /readyz", web.Readiness(s))
	// No healthy task outlives its request by much.
	mux.Handle("GET /livez", web.Liveness(s.rt, max(time.Duration(s.settings.Timeout), time.Minute)))
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux, nil
}
