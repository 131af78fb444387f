//go:build real

package slack

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agent99/agent99/test/programs"
)

// service takes 100 requests a second. Two in five have failed for two minutes, and do until it is reset.
type service struct {
	born, broke time.Time
	mu          sync.Mutex
	resets      []time.Time
}

// startService returns the service, and the settings under which Agent 99 watches it and may reset it.
func startService(t *testing.T) (*service, string) {
	now := time.Now()
	s := &service{born: now.Add(-time.Hour), broke: now.Add(-2 * time.Minute)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) { s.write(w, time.Now(), "") })
	mux.HandleFunc("POST /reset", func(http.ResponseWriter, *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.resets = append(s.resets, time.Now())
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	var history strings.Builder
	for at := s.born; at.Before(now); at = at.Add(time.Second) {
		s.write(&history, at, fmt.Sprintf(" %.3f", float64(at.UnixMilli())/1000))
	}
	prometheus := programs.StartPrometheus(t, programs.PrometheusOptions{History: history.String(), Config: fmt.Sprintf(`
scrape_configs:
  - {job_name: payment, scrape_interval: 500ms, honor_labels: true, static_configs: [{targets: [%q]}]}
`, server.Listener.Addr())})

	return s, fmt.Sprintf(`
prometheus: {url: %q, scrape_interval: 1s}
verify: {window: 3s, windows: 2, delay: 1s}
targets:
  - {service: payment, runbooks: [reset]}
runbooks:
  - {name: reset, description: Reset payment, causes: [application_error, bad_deploy, crash], http: {url: %q}}
`, prometheus, server.URL+"/reset")
}

func (s *service) write(w io.Writer, at time.Time, stamp string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	illUntil := at
	if len(s.resets) > 0 {
		illUntil = s.resets[0]
	}
	failed := 40 * max(illUntil.Sub(s.broke).Seconds(), 0)
	const line = `http_server_request_duration_seconds_count{job="payment",instance="one",http_response_status_code="%d"} %.0f%s` + "\n"
	fmt.Fprintf(w, line, 200, 100*at.Sub(s.born).Seconds()-failed, stamp)
	fmt.Fprintf(w, line, 500, failed, stamp)
}

func (s *service) timesReset() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.resets)
}
