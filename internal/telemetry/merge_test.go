package telemetry

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func sample() *Data {
	return &Data{
		Source: "test", Range: Range{time.UnixMilli(0), time.UnixMilli(30)},
		Series: []Series{
			{Service: "cart", Metric: "CPU", Times: []int64{10, 20, 30}, Values: []float64{1, 2, 3}},
			{Service: "web", Peer: "cart", Metric: "latency", Times: []int64{10}, Values: []float64{1}},
			{Service: "web", Metric: "cpu", Times: []int64{10}, Values: []float64{1}},
		},
		Edges:      []Edge{{"web", "cart"}},
		Operations: []Operation{{Service: "cart", Name: "get", Step: 10, Buckets: []SpanBucket{{Time: 10, Count: 1}, {Time: 20, Count: 2}}}},
		Logs:       []LogPattern{{Service: "cart", Template: "saved", Step: 10, Buckets: []LogBucket{{10, 1}, {20, 2}}}},
		Changes:    []Change{{Time: t0, Service: "cart", Kind: Deploy}},
		Workloads:  []Workload{{Service: "cart", Condition: Running}},
		BlindSpots: []string{"No spans of web."},
	}
}

func TestMerge(t *testing.T) {
	t.Run("repeats add nothing", func(t *testing.T) {
		d := sample()
		d.Merge(sample())
		d.Merge(nil)
		for _, signal := range []Signal{Metrics, Logs, Traces} {
			d.Merge(d.Select(Check{Signal: signal, Service: "cart"}))
		}
		require.Equal(t, sample(), d)
	})

	t.Run("newer points stand for the time they cover", func(t *testing.T) {
		original, d := sample(), &Data{}
		d.Merge(original)
		d.Merge(&Data{Series: []Series{{Service: "cart", Metric: "CPU", Times: []int64{15, 25}, Values: []float64{8, 9}}}})
		require.Equal(t, []int64{10, 15, 25, 30}, d.Series[0].Times)
		require.Equal(t, []float64{1, 8, 9, 3}, d.Series[0].Values)
		require.Equal(t, sample(), original)
	})

	t.Run("a short close look does not replace the baseline", func(t *testing.T) {
		d := sample()
		d.Merge(&Data{Logs: []LogPattern{{Service: "cart", Template: "saved", Step: 1, Buckets: []LogBucket{{21, 2}}}}})
		require.Equal(t, sample().Logs, d.Logs)
	})
}

func TestSelect(t *testing.T) {
	d := sample()
	require.Equal(t, d.Series[:2], d.Select(Check{Signal: Metrics, Service: "cart"}).Series)
	late := d.Select(Check{Signal: Metrics, Service: "cart", Match: "cpu", Range: Range{time.UnixMilli(20), time.UnixMilli(30)}})
	require.Equal(t, []Series{{Service: "cart", Metric: "CPU", Times: []int64{20, 30}, Values: []float64{2, 3}}}, late.Series)
	require.Empty(t, d.Select(Check{Signal: Logs, Service: "cart", Match: "lost"}).Logs)
}

func TestMask(t *testing.T) {
	const leak = "password=swordfish"
	totals := NewLogTotals(time.Second)
	totals.Add(t0, "cart", "login with "+leak, false, 1)
	totals.Add(t0, "cart", "login with password=marlinspike", false, 1)
	d := &Data{
		Series:     []Series{{Metric: leak, Origin: Origin{Query: leak}}},
		Operations: []Operation{{Name: "GET /?" + leak, ParentName: leak, Peer: leak}},
		Logs:       totals.Patterns(),
		Changes:    []Change{{Description: leak}},
		Workloads:  []Workload{{Detail: leak}},
		BlindSpots: []string{leak},
		Calls:      []Call{{Result: leak}},
	}
	d.Mask()
	text, err := json.Marshal(d)
	require.NoError(t, err)
	require.NotContains(t, string(text), "swordfish")
	require.Len(t, d.Logs, 1)
	require.Equal(t, 2, d.Logs[0].Buckets[0].Count)
}
