// Command shop is one service of the test rig. It does a little work for each request, calls its
// dependencies, and reports both under OpenTelemetry's metric names.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type dependency struct{ name, addr string }

type service struct {
	dependencies   []dependency
	client         http.Client
	served, called *prometheus.HistogramVec
	waits          int
	// buggy is set by the image of a bad release, or by a file that no restart removes.
	buggy bool
}

func main() {
	_, err := os.Stat("/corrupt")
	s := &service{buggy: err == nil || os.Getenv("SHOP_BUG") != ""}
	flag.IntVar(&s.waits, "waits", 1, "how many waits of about 40 ms each request takes")
	name := flag.String("name", "", "the service's name")
	listen := flag.String("listen", "", "host:port to serve on")
	flag.DurationVar(&s.client.Timeout, "timeout", time.Second, "how long to wait for a dependency")
	flag.Func("call", "a dependency, as name=host:port (repeatable)", func(value string) error {
		name, addr, ok := strings.Cut(value, "=")
		if !ok {
			return errors.New("want name=host:port")
		}
		s.dependencies = append(s.dependencies, dependency{name, addr})
		return nil
	})
	flag.Parse()
	s.client.Transport = &http.Transport{MaxIdleConnsPerHost: 64}

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.instrument(*name))
	mux.HandleFunc("GET /order", s.order)
	log.Fatal(http.ListenAndServe(*listen, mux))
}

func (s *service) instrument(name string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promauto.With(registry)
	metrics.NewGauge(prometheus.GaugeOpts{
		Name: "target_info", ConstLabels: prometheus.Labels{"service_name": name, "service_version": os.Getenv("SHOP_VERSION")},
	}).Set(1)
	reportContainer(metrics, name)
	buckets := []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10}
	s.served = metrics.NewHistogramVec(prometheus.HistogramOpts{Name: "http_server_request_duration_seconds", Buckets: buckets},
		[]string{"http_route", "http_response_status_code"})
	s.called = metrics.NewHistogramVec(prometheus.HistogramOpts{Name: "http_client_request_duration_seconds", Buckets: buckets},
		[]string{"server_address", "http_response_status_code", "error_type"})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

func (s *service) order(w http.ResponseWriter, _ *http.Request) {
	start, status := time.Now(), http.StatusOK
	// Work is a few waits, as on a database. Each has to queue for the CPU when it ends.
	for range s.waits {
		time.Sleep(30*time.Millisecond + rand.N(20*time.Millisecond))
	}
	if s.buggy && rand.N(10) < 6 {
		status = http.StatusInternalServerError
	}
	for _, d := range s.dependencies {
		if status == http.StatusOK && !s.call(d) {
			status = http.StatusBadGateway
		}
	}
	w.WriteHeader(status)
	s.served.WithLabelValues("/order", strconv.Itoa(status)).Observe(time.Since(start).Seconds())
}

func (s *service) call(d dependency) bool {
	start, status, failure := time.Now(), "", ""
	resp, err := s.client.Get("http://" + d.addr + "/order")
	switch {
	case os.IsTimeout(err):
		failure = "timeout"
	case err != nil:
		failure = fmt.Sprintf("%T", cmp.Or(errors.Unwrap(err), err))
	default:
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
		if status = strconv.Itoa(resp.StatusCode); resp.StatusCode != http.StatusOK {
			failure = status
		}
	}
	s.called.WithLabelValues(d.name, status, failure).Observe(time.Since(start).Seconds())
	return failure == ""
}
