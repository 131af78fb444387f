package main

import (
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// reportContainer does cAdvisor's job for this one container, from the kernel's own counters. They
// include the other processes in it, such as a CPU hog.
func reportContainer(metrics promauto.Factory, name string) {
	counter := func(metric string, read func() float64) {
		metrics.NewCounterFunc(prometheus.CounterOpts{Name: metric, ConstLabels: prometheus.Labels{"name": name}}, read)
	}
	// Of each pair, the first exists under cgroup v2 and the second under v1.
	counter("container_cpu_usage_seconds_total", func() float64 {
		return cgroup("cpu.stat", "usage_usec ")/1e6 + cgroup("cpuacct/cpuacct.usage", "")/1e9
	})
	counter("container_cpu_cfs_throttled_seconds_total", func() float64 {
		return cgroup("cpu.stat", "throttled_usec ")/1e6 + cgroup("cpu/cpu.stat", "throttled_time ")/1e9
	})
}

// cgroup reads the number after prefix in a file, or zero if there is none.
func cgroup(file, prefix string) float64 {
	text, _ := os.ReadFile("/sys/fs/cgroup/" + file)
	for line := range strings.Lines(string(text)) {
		if number, ok := strings.CutPrefix(strings.TrimSpace(line), prefix); ok {
			value, _ := strconv.ParseFloat(number, 64)
			return value
		}
	}
	return 0
}
