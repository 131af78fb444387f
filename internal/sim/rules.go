package sim

import (
	"fmt"
	"time"
)

const (
	// A rule averages its metric over ruleWindow, and fires once the average has been too high for rulePending.
	ruleWindow  = 2 * time.Minute
	rulePending = time.Minute
)

// rule is an alert rule on one service.
type rule struct {
	name, severity string
	service        int
	threshold      float64
	// value reads the metric, and returns false for a gap.
	value   func(*frame) (float64, bool)
	summary func(value float64) string
}

// rules returns the shop's alert rules. They are the same whatever the fault, but for a touchy threshold.
func (w *World) rules() []rule {
	usual := w.meanP99(-3*time.Hour, time.Minute)
	list := []rule{downRule("PostgresDown", postgres)}
	for s, svc := range services {
		if svc.role != app {
			continue
		}
		limit := max(2.5*usual[s], usual[s]+0.2)
		if w.touchy && s == w.culprit {
			// The mean of the very minutes that the rule will see, so that it is crossed whatever the seed.
			limit = w.meanP99(0, 2*step)[s]
		}
		list = append(list, downRule("TargetDown", s), rule{
			"HighErrorRate", "critical", s, 0.05,
			func(f *frame) (float64, bool) { return f.served[s].errorRatio(), f.served[s].requests > 0 },
			func(v float64) string { return fmt.Sprintf("%s fails %.1f%% of requests (limit 5%%)", svc.name, 100*v) },
		}, rule{
			"HighLatencyP99", "warning", s, limit,
			func(f *frame) (float64, bool) { return f.served[s].p99, f.served[s].requests > 0 },
			func(v float64) string {
				return fmt.Sprintf("%s p99 latency is %.0f ms (limit %.0f ms)", svc.name, 1000*v, 1000*limit)
			},
		}, rule{
			"MemoryNearLimit", "warning", s, 0.92,
			func(f *frame) (float64, bool) { return f.of[s].memory, f.of[s].running() && w.collected(s) },
			func(v float64) string { return fmt.Sprintf("%s uses %.0f%% of its memory limit", svc.name, 100*v) },
		})
	}
	return list
}

func downRule(name string, s int) rule {
	up := upGauge(s)
	return rule{
		name, "critical", s, 0.3,
		func(f *frame) (float64, bool) { v, ok := up.read(f, nil); return 1 - v, ok },
		func(float64) string { return services[s].name + " does not answer its health checks" },
	}
}

// meanP99 is the mean of some samples of each service's p99, from which its owners set their limits.
func (w *World) meanP99(from, every time.Duration) (usual [serviceCount]float64) {
	const samples = 30
	for i := range samples {
		f := w.frame(int((from+time.Duration(i)*every)/step), nil)
		for s := range usual {
			usual[s] += f.served[s].p99 / samples
		}
	}
	return usual
}

// average is the rule's value over some frames, and zero with no data.
func (r rule) average(frames []*frame) float64 {
	sum, points := 0.0, 0.0
	for _, f := range frames {
		if v, ok := r.value(f); ok {
			sum, points = sum+v, points+1
		}
	}
	return sum / max(1, points)
}
