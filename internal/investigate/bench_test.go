//go:build bench

package investigate

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

var (
	keep  = flag.String("keep", "", "write the snapshot to this folder and leave it, to time the whole process on")
	fleet = flag.Int("services", 1000, "number of services, each with 1,000 spans and 1,000 log lines")
)

// The snapshot spans an hour, and the CPU of one service rises five minutes before its end.
const (
	benchStart, benchStep, benchPoints = 1772370000, 10, 360
	benchOnset, culprit                = 330, 617
)

func writeFile(b *testing.B, path string, write func(*bufio.Writer)) {
	f, err := os.Create(path)
	require.NoError(b, err)
	w := bufio.NewWriter(f)
	write(w)
	require.NoError(b, w.Flush())
	require.NoError(b, f.Close())
}

func writeMetrics(w *bufio.Writer, random *rand.Rand) {
	metrics := []string{
		"cpu", "latency_p50", "latency_p99", "error_count", "request_rate", "memory", "disk_io", "sockets", "threads", "gc_seconds",
		"pool_used", "cpu_throttled", "net_rx", "net_tx", "queue", "cache_size", "sessions", "heap", "latency_p90", "retransmits",
	}
	fmt.Fprint(w, "time")
	for s := range *fleet {
		for _, m := range metrics {
			fmt.Fprintf(w, ",svc-%d|%s", s, m)
		}
	}
	for i := range benchPoints {
		fmt.Fprint(w, "\n", benchStart+i*benchStep)
		for column := range *fleet * len(metrics) {
			v := 10 + random.NormFloat64()
			if i >= benchOnset && column/len(metrics) == culprit && column%len(metrics) < 3 {
				v *= 9
			}
			fmt.Fprintf(w, ",%.4f", v)
		}
	}
}

// writeSpans follows each request from the root of a tree of services down to one of them.
func writeSpans(w *bufio.Writer, random *rand.Rand) {
	fmt.Fprintln(w, "trace_id,span_id,parent_id,service,operation,start_us,duration_us,status")
	for id := 0; id < *fleet*1000; {
		trace, start := random.Uint64(), (benchStart+random.Int64N(benchPoints*benchStep))*1e6
		for s, depth := random.IntN(*fleet), 1; ; s, depth = (s-1)/4, depth+1 {
			id++
			fmt.Fprintf(w, "%032x,%016x,%016x,svc-%d,GET /op%d,%d,%d,\n", trace, id, id+1, s, id%3, start, depth*2000+random.IntN(500))
			if s == 0 {
				break
			}
		}
	}
}

func BenchmarkLargeSnapshot(b *testing.B) {
	dir, random := *keep, rand.New(rand.NewPCG(1, 2))
	if dir == "" {
		dir = b.TempDir()
	}
	require.NoError(b, os.MkdirAll(dir, 0o750))
	writeFile(b, filepath.Join(dir, "alert.json"), func(w *bufio.Writer) { fmt.Fprintf(w, `{"time": %d}`, benchStart+(benchOnset+12)*benchStep) })
	writeFile(b, filepath.Join(dir, "metrics.csv"), func(w *bufio.Writer) { writeMetrics(w, random) })
	writeFile(b, filepath.Join(dir, "spans.csv"), func(w *bufio.Writer) { writeSpans(w, random) })
	writeFile(b, filepath.Join(dir, "logs.csv"), func(w *bufio.Writer) {
		lines := []string{"INFO request %x served in 12 ms", "INFO cache miss for key %d", "INFO session %x renewed", "WARN slow query %d", "ERROR order %d was declined"}
		fmt.Fprintln(w, "time,service,message")
		for i, n := 0, *fleet*1000; i < n; i++ {
			fmt.Fprintf(w, "%d,svc-%d,"+lines[random.IntN(len(lines))]+"\n", benchStart+i*benchPoints*benchStep/n, random.IntN(*fleet), random.Uint64())
		}
	})
	b.ReportAllocs()
	for b.Loop() {
		s, err := snapshot.Read(dir)
		require.NoError(b, err)
		r := New(s, diagnose.DefaultConfig()).Run(b.Context(), Request{Alerts: s.Alerts, Now: s.Data.Range.To})
		require.Equal(b, fmt.Sprint("svc-", culprit), r.Brief.Hypotheses[0].Service)
	}
}
