// Package signozsetup gives a SigNoz what Agent 99 needs of it: a channel to the intake, alert
// rules and dashboards.
package signozsetup

import (
	"errors"
	"fmt"
	"time"

	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry/signoz"
)

// ChannelName is the notification channel that any rule can use to reach Agent 99.
const ChannelName = "agent99"

// Options say what to install.
type Options struct {
	// IntakeURL is Agent 99's /alerts/signoz, as SigNoz reaches it.
	IntakeURL    string
	WebhookToken secret.Value
	// UpdateChannel writes both into a channel that exists. Without it a working channel is never
	// replaced by a default address.
	UpdateChannel bool
	// Environment, if set, narrows the rules to it and labels their alerts with it.
	Environment string
	// ErrorPercent and P99 are the thresholds of error-rate-spike and p99-latency.
	ErrorPercent float64
	P99          time.Duration
	// Anomaly asks for SigNoz's anomaly detection, which needs a licence.
	Anomaly bool
	// Overwrite resets rules and dashboards that exist, which are otherwise left as people edited them.
	Overwrite bool
}

// DefaultOptions returns the default thresholds.
func DefaultOptions() Options { return Options{ErrorPercent: 5, P99: time.Second} }

// Validate checks the options offline.
func (o Options) Validate() error {
	switch {
	case !signoz.IsHTTP(o.IntakeURL):
		return errors.New("--intake-url must be an http or https URL with no password, such as http://agent99:9100/alerts/signoz")
	case !(o.ErrorPercent > 0 && o.ErrorPercent < 100):
		return fmt.Errorf("--error-percent is %v; it must be between 0 and 100", o.ErrorPercent)
	case o.P99 <= 0:
		return fmt.Errorf("--p99 is %s; make it positive, such as 1s", o.P99)
	}
	return nil
}

// Kind is a kind of object in SigNoz.
type Kind string

// The kinds, in the order that they are installed: a rule can only name a channel that exists.
const (
	Channel   Kind = "channel"
	Rule      Kind = "rule"
	Dashboard Kind = "dashboard"
)

// Action is what became of an object.
type Action string

// The actions. Valid is for an object that was only planned.
const (
	Valid   Action = "valid"
	Created Action = "created"
	Updated Action = "updated"
	Kept    Action = "kept"
)

// Outcome reports on one object.
type Outcome struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Note says what an operator should still see to.
	Note string `json:"note,omitempty"`
}

// Plan checks the options and lists what Apply would install. It makes no request.
func Plan(o Options) ([]Outcome, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	plan := []Outcome{{Kind: Channel, Name: ChannelName, Action: Valid, Note: "to " + o.IntakeURL}}
	for _, r := range o.rules() {
		plan = append(plan, Outcome{Kind: Rule, Name: r.Alert, Action: Valid})
	}
	for _, d := range o.dashboards() {
		plan = append(plan, Outcome{Kind: Dashboard, Name: d.Spec.Display.Name, Action: Valid})
	}
	return plan, nil
}
