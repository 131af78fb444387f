package sim

import (
	"fmt"
	"math"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	memoryLimit = 1 << 30
	poolSize    = 20
)

// gauge reads one metric from a frame. It returns false for a gap.
type gauge struct {
	name string
	read func(f *frame, n *noise) (float64, bool)
}

// series returns every metric. A point is stamped with the end of the tick that it describes.
func (r recording) series() []telemetry.Series {
	var list []telemetry.Series
	stream := 0
	add := func(s int, peer string, gauges []gauge) {
		for _, g := range gauges {
			stream++
			if g.name == "" {
				continue
			}
			if series := r.sample(g, stream); len(series.Times) > 0 {
				series.Service, series.Peer = services[s].name, peer
				series.Origin.Query = fmt.Sprintf("%s{service=%q}", g.name, series.Service)
				if peer != "" {
					series.Origin.Query = fmt.Sprintf("%s{service=%q, peer=%q}", g.name, series.Service, peer)
				}
				list = append(list, series)
			}
		}
	}
	for s, svc := range services {
		if svc.role == app {
			add(s, "", requestGauges(s))
		}
		if svc.role != external {
			add(s, "", []gauge{upGauge(s)})
		}
		if r.collected(s) {
			add(s, "", resourceGauges(s))
		}
	}
	for i, c := range calls {
		if services[c.to].role != app {
			add(c.from, services[c.to].name, clientGauges(i))
		}
	}
	return list
}

func (r recording) sample(g gauge, stream int) telemetry.Series {
	series := telemetry.Series{Metric: g.name, Times: make([]int64, 0, len(r.frames)), Values: make([]float64, 0, len(r.frames))}
	origin := r.origin.UnixMilli()
	var n noise
	for _, f := range r.frames {
		n = r.noise(f.tick<<10+stream, forResources)
		if v, ok := g.read(f, &n); ok {
			series.Times = append(series.Times, origin+int64(f.tick+1)*step.Milliseconds())
			series.Values = append(series.Values, v)
		}
	}
	return series
}

func requestGauges(s int) []gauge {
	return []gauge{
		{telemetry.RequestRate, func(f *frame, _ *noise) (float64, bool) {
			return float64(f.served[s].requests) / step.Seconds(), f.of[s].running()
		}},
		{telemetry.ErrorRatio, func(f *frame, _ *noise) (float64, bool) { return f.served[s].errorRatio(), f.served[s].requests > 0 }},
		{telemetry.LatencyP50, func(f *frame, _ *noise) (float64, bool) { return f.served[s].p50, f.served[s].requests > 0 }},
		{telemetry.LatencyP99, func(f *frame, _ *noise) (float64, bool) { return f.served[s].p99, f.served[s].requests > 0 }},
	}
}

func clientGauges(i int) []gauge {
	return []gauge{
		{telemetry.RequestRate, func(f *frame, _ *noise) (float64, bool) {
			return float64(f.called[i].count) / step.Seconds(), f.of[calls[i].from].running()
		}},
		{telemetry.ErrorRatio, func(f *frame, _ *noise) (float64, bool) {
			return float64(f.called[i].errors) / float64(max(1, f.called[i].count)), f.called[i].count > 0
		}},
		{telemetry.LatencyP99, func(f *frame, _ *noise) (float64, bool) { return f.called[i].p99, f.called[i].count > 0 }},
	}
}

func upGauge(s int) gauge {
	return gauge{services[s].runtime.up, func(f *frame, _ *noise) (float64, bool) {
		if f.of[s].running() {
			return 1, true
		}
		return 0, true
	}}
}

func resourceGauges(s int) []gauge {
	rt := services[s].runtime
	// own is a metric that the process exports, and so one that stops when it does.
	own := func(name string, value func(c *condition, f *frame, n *noise) float64) gauge {
		return gauge{name, func(f *frame, n *noise) (float64, bool) { return value(&f.of[s], f, n), f.of[s].running() }}
	}
	gauges := []gauge{
		own(rt.cpu, func(c *condition, _ *frame, n *noise) float64 {
			return min(1, c.cpu+0.008*n.normal()) * rt.cpuScale
		}),
		own(rt.memory, func(c *condition, _ *frame, n *noise) float64 {
			return math.Round(c.memory * n.around(0.006) * memoryLimit)
		}),
		own(rt.gc, func(c *condition, f *frame, n *noise) float64 {
			return (0.004*f.traffic + 3*max(0, c.memory-0.85)) * n.around(0.15)
		}),
		// By Little's law, what is in flight grows with latency, also in a service that only waits.
		own(rt.threads, func(_ *condition, f *frame, n *noise) float64 {
			return math.Round(24*n.around(0.04) + float64(f.served[s].requests)/step.Seconds()*f.served[s].mean)
		}),
	}
	if services[s].role == store {
		return gauges
	}
	gauges = append(gauges,
		own("container_cpu_cfs_throttled_seconds_total", func(c *condition, _ *frame, n *noise) float64 {
			return (0.002 + 4*max(0, c.cpu-0.8)) * n.around(0.2)
		}),
		own("container_pressure_cpu_waiting_seconds_total", func(c *condition, _ *frame, n *noise) float64 {
			return (c.starved + max(0, c.cpu-0.8)) * n.around(0.15)
		}),
		gauge{"kube_pod_container_status_restarts_total", func(f *frame, _ *noise) (float64, bool) {
			return f.of[s].restarts / step.Seconds(), true
		}},
	)
	query := callBetween(s, postgres)
	if query < 0 {
		return gauges
	}
	// A slow database holds connections longer, so it fills its clients' pools as a leak would.
	wanted := func(c *condition, f *frame) float64 {
		return c.pool*poolSize + float64(f.called[query].count)/step.Seconds()*f.called[query].mean
	}
	return append(gauges,
		own(rt.poolUsed, func(c *condition, f *frame, n *noise) float64 {
			if c.pool == 1 {
				return poolSize
			}
			return min(poolSize, max(0, math.Round(wanted(c, f)+0.8*n.normal())))
		}),
		own(rt.poolWaiting, func(c *condition, f *frame, n *noise) float64 {
			if wanted(c, f) < poolSize {
				return 0
			}
			return math.Round(float64(f.served[s].requests) / step.Seconds() * f.served[s].mean * n.around(0.1))
		}),
	)
}
