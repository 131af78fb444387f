// Package telemetry defines what Agent 99 reads from a monitoring system. SigNoz, Prometheus, a
// snapshot folder and the simulator all stand behind Source.
package telemetry

import (
	"context"
	"errors"
	"strings"
	"time"
)

// An investigation makes at most CallBudget calls to its source, of which Gather may use GatherBudget.
const (
	CallBudget   = 12
	GatherBudget = 8
)

// ErrUnsupported means that a source holds no data of the kind asked for, such as logs in Prometheus.
var ErrUnsupported = errors.New("the source does not hold this kind of data")

// Source is a read-only view of a monitoring system. It is safe for concurrent use.
type Source interface {
	// Gather reads every kind of evidence for all services in at most GatherBudget calls. A query
	// that fails becomes a blind spot in the result; the error is for when nothing could be read.
	Gather(ctx context.Context, q Query) (*Data, error)
	// Check makes one targeted call. An empty result is not an error.
	Check(ctx context.Context, env Environment, c Check) (*Data, error)
	// Health totals the requests of q.Services over exactly q.Range. A service with no data is absent.
	Health(ctx context.Context, q Query) (map[string]Health, error)
	// Dependencies returns who called whom during q.Range.
	Dependencies(ctx context.Context, q Query) ([]Edge, error)
}

// Query selects telemetry.
type Query struct {
	Environment Environment
	Range       Range
	// Services are the ones that alert. Gather reads the others too, and prefers these where it must cut.
	Services []string
}

// Range is the time from From up to To.
type Range struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Environment is where a service runs. An empty field was not stated.
type Environment struct {
	Name      string `json:"name,omitempty" yaml:"name"`
	Cluster   string `json:"cluster,omitempty" yaml:"cluster"`
	Namespace string `json:"namespace,omitempty" yaml:"namespace"`
}

// String joins the stated fields, as in "prod/eu-1/shop".
func (e Environment) String() string {
	var parts []string
	for _, p := range []string{e.Name, e.Cluster, e.Namespace} {
		if p != "" {
			parts = append(parts, p)
		}
	}
	return strings.Join(parts, "/")
}

// Signal is a kind of telemetry.
type Signal string

// The signals a Check can ask for.
const (
	Metrics Signal = "metrics"
	Logs    Signal = "logs"
	Traces  Signal = "traces"
)

// Check is a targeted look at one service, in more detail than Gather can afford for all of them.
// Its fields may come from a person or a model, so a source quotes them and never runs them.
type Check struct {
	Signal  Signal `json:"signal"`
	Service string `json:"service"`
	// Match keeps only metric names, log lines or operations that contain it, ignoring case.
	Match string `json:"match,omitempty"`
	Range Range  `json:"range"`
}

// Health is a service's requests over one range.
type Health struct {
	Requests float64 `json:"requests"`
	Errors   float64 `json:"errors"`
	// P99 is in seconds, and zero when latency is not measured.
	P99 float64 `json:"p99"`
}

// ErrorRate is the share of requests that failed, and zero with no requests.
func (h Health) ErrorRate() float64 {
	if h.Requests <= 0 {
		return 0
	}
	return h.Errors / h.Requests
}
