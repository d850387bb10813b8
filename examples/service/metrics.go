package main

import "github.com/prometheus/client_golang/prometheus"

// Uploads are no tasks of the runtime, so they have metrics of their own.
var (
	uploadsEnded = prometheus.NewDesc("thumbnail_uploads_total",
		"Uploads that have ended: completed with an image, timed_out (408), or failed in another way.", []string{"outcome"}, nil)
	uploadsRejected = prometheus.NewDesc("thumbnail_uploads_rejected_total",
		"Requests refused because too many uploads were being received.", nil, nil)
	tenantUploadsRejected = prometheus.NewDesc("thumbnail_tenant_uploads_rejected_total",
		"Refused uploads of one of the tenants that are refused most.", []string{"tenant"}, nil)
)

// Describe implements [prometheus.Collector].
func (u *uploads) Describe(ch chan<- *prometheus.Desc) {
	ch <- uploadsEnded
	ch <- uploadsRejected
	ch <- tenantUploadsRejected
}

// Collect implements [prometheus.Collector].
func (u *uploads) Collect(ch chan<- prometheus.Metric) {
	counter := func(d *prometheus.Desc, n uint64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
	}
	q, refused := u.stats()
	counter(uploadsEnded, q.Completed, "completed")
	counter(uploadsEnded, q.TimedOut, "timed_out")
	counter(uploadsEnded, q.Failed, "failed")
	counter(uploadsRejected, q.Rejected)
	for _, t := range refused {
		counter(tenantUploadsRejected, t.Rejected, t.Name) // parseTenant has checked that it is UTF-8.
	}
}
