package prom_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/prom"
)

func ExampleNewCollector() {
	rt, err := runtime.New(runtime.Config{Name: "api"})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	collector, err := prom.NewCollector(prom.Config{}, rt)
	if err != nil {
		log.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector) // promhttp.HandlerFor serves it.

	if err := rt.Run(context.Background(), func(*runtime.Worker) error { return nil }); err != nil {
		log.Fatal(err)
	}

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range families {
		if f.GetName() == "pilfer_tasks_completed_total" {
			fmt.Println(f.GetName(), f.GetMetric()[0].GetCounter().GetValue())
		}
	}
	// Output: pilfer_tasks_completed_total 1
}
