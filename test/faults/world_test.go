//go:build real

package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agent99/agent99/test/programs"
)

// world is a number of sites, each with a service that fails until it is reset, watched by a real
// Prometheus. It counts every reset, and never drops a repeated one.
type world struct {
	// config is the part of agent99.yaml that names the source and the targets.
	config      string
	born, broke time.Time

	mu     sync.Mutex
	resets [][]time.Time
	keys   map[string]bool
	// around, when set, is called with false just before a reset and with true just after. The reset
	// is dropped if it returns false before.
	around func(done bool) bool
}

func site(i int) string { return "site-" + strconv.Itoa(i) }

func startWorld(t *testing.T, sites int) *world {
	now := time.Now()
	w := &world{born: now.Add(-8 * time.Minute), broke: now.Add(-2 * time.Minute), resets: make([][]time.Time, sites), keys: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(out http.ResponseWriter, _ *http.Request) { w.write(out, time.Now(), "") })
	mux.HandleFunc("POST /reset/{site}/{key}", w.reset)
	mux.HandleFunc("GET /reset/{key}", func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.keys[r.PathValue("key")] {
			out.WriteHeader(http.StatusNotFound)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	var history strings.Builder
	for at := w.born; at.Before(now); at = at.Add(time.Second) {
		w.write(&history, at, fmt.Sprintf(" %.3f", float64(at.UnixMilli())/1000))
	}
	prometheus := programs.StartPrometheus(t, programs.PrometheusOptions{History: history.String(), Config: fmt.Sprintf(`
scrape_configs:
  - {job_name: payment, scrape_interval: 500ms, honor_labels: true, static_configs: [{targets: [%q]}]}
`, server.Listener.Addr())})

	w.config = fmt.Sprintf(`
prometheus: {url: %q, scrape_interval: 1s}
verify: {window: 2s, windows: 2, delay: 500ms, timeout: 5m}
remediation: {max_per_hour: 100000}
runbooks:
  - name: reset
    description: Reset payment
    causes: [application_error, crash]
    timeout: 2s
    http: {url: "%[2]s/reset/{{environment}}/{{key}}"}
    check: {http: {url: "%[2]s/reset/{{key}}"}}
targets:
`, prometheus, server.URL)
	for i := range sites {
		w.config += fmt.Sprintf("  - {service: payment, environment: {name: %s}, runbooks: [reset]}\n", site(i))
	}
	return w
}

func (w *world) reset(_ http.ResponseWriter, r *http.Request) {
	i, _ := strconv.Atoi(strings.TrimPrefix(r.PathValue("site"), "site-"))
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.around != nil && !w.around(false) {
		return
	}
	w.resets[i], w.keys[r.PathValue("key")] = append(w.resets[i], time.Now()), true
	if w.around != nil {
		w.around(true)
	}
}

func (w *world) intercept(around func(done bool) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.around = around
}

func (w *world) timesReset(i int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.resets[i])
}

// write gives each site 100 requests a second, of which two in five fail while it is ill.
func (w *world) write(out io.Writer, at time.Time, stamp string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	const line = `http_server_request_duration_seconds_count{job="payment",instance="one",deployment_environment_name=%q,http_response_status_code="%d"} %.0f%s` + "\n"
	for i, resets := range w.resets {
		illUntil := at
		if len(resets) > 0 {
			illUntil = resets[0]
		}
		failed := 40 * max(illUntil.Sub(w.broke).Seconds(), 0)
		fmt.Fprintf(out, line, site(i), 200, 100*at.Sub(w.born).Seconds()-failed, stamp)
		fmt.Fprintf(out, line, site(i), 500, failed, stamp)
	}
}
