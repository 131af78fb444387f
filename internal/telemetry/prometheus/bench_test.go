//go:build real && bench

package prometheus

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
)

// BenchmarkGather reads half an hour of 15 s samples. Each service serves requests and calls the next.
func BenchmarkGather(b *testing.B) {
	for _, services := range []int{100, 1000} {
		b.Run(fmt.Sprint(services), func(b *testing.B) {
			h := newHistory(1800, 15)
			for i := range services {
				job := fmt.Sprintf(`job="shop/s%d",env="prod"`, i)
				h.served(job, 10, 1)
				h.requests("http_client_request_duration_seconds", fmt.Sprintf(`%s,server_address="s%d"`, job, i+1), 10, 1)
				h.counter("process_cpu_seconds_total", job, 0.1)
				h.gauge("up", job, 1)
				h.gauge(targetInfo, job+`,service_version="1"`, 1)
			}
			s, q := newSource(b, Config{URL: h.serve(b)}), telemetry.Query{Environment: telemetry.Environment{Name: "prod"}, Range: h.between(0, 1800)}
			b.ReportAllocs()
			for b.Loop() {
				data, err := s.Gather(b.Context(), q)
				require.NoError(b, err)
				require.Len(b, data.Series, 10*services)
			}
		})
	}
}
