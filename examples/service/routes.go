package main

import (
	"log/slog"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/prom"
	"github.com/pilfer/pilfer/stats/web"
)

// routes returns all that the service answers. Only thumbnails go through rt's
// queues, so the rest is there when it is needed most.
func routes(rt *pilfer.Runtime, s settings, log *slog.Logger) (http.Handler, error) {
	tasks, err := prom.NewCollector(prom.Config{}, rt)
	if err != nil {
		return nil, err
	}
	responses := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "thumbnail_responses_total",
		Help: "Answers to requests for thumbnails, by HTTP status.",
	}, []string{"code"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(tasks, responses,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.Handle("POST /thumbnail", promhttp.InstrumentHandlerCounter(responses, newThumbnailer(rt, s, log)))
	mux.Handle("GET /{$}", web.Page(rt))
	mux.Handle("GET /stats", web.JSON(rt))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /readyz", web.Readiness(rt))
	// No healthy task outlives its request by much.
	mux.Handle("GET /livez", web.Liveness(rt, max(time.Duration(s.Timeout), time.Minute)))
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux, nil
}
