// Package alert turns the webhook bodies of SigNoz, Alertmanager and Grafana into alerts.
package alert

import (
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

// Sender is the product that sent an alert.
type Sender string

// The senders, as they appear in the webhook's path.
const (
	SigNoz       Sender = "signoz"
	Alertmanager Sender = "alertmanager"
	Grafana      Sender = "grafana"
)

// Status says whether an alert's condition holds.
type Status string

// The statuses.
const (
	Firing   Status = "firing"
	Resolved Status = "resolved"
)

// Severity is how urgent the sender thinks an alert is.
type Severity string

// The severities, most urgent first.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
	Info     Severity = "info"
)

// Rank is lower for the more urgent.
func (s Severity) Rank() int {
	switch s {
	case Critical:
		return 0
	case Info:
		return 2
	default:
		return 1
	}
}

// Alert is one notification about one label set. Its text is already masked.
type Alert struct {
	Sender Sender `json:"sender"`
	// Fingerprint identifies the label set, so it recurs with every firing.
	Fingerprint string                `json:"fingerprint"`
	Name        string                `json:"name"`
	Status      Status                `json:"status"`
	Severity    Severity              `json:"severity"`
	Service     string                `json:"service,omitempty"`
	Environment telemetry.Environment `json:"environment,omitzero"`
	Summary     string                `json:"summary,omitempty"`
	StartsAt    time.Time             `json:"starts_at"`
	EndsAt      time.Time             `json:"ends_at,omitzero"`
	Link        string                `json:"link,omitempty"`
	// NoData is set when the rule fired because its query returned nothing.
	NoData bool `json:"no_data,omitempty"`
	// Group identifies the sender's notification group.
	Group  string            `json:"group,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}
