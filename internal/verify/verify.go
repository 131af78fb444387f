// Package verify decides from telemetry whether a remediation worked.
package verify

import (
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

// Light is the result of one window. Unknown is never counted as healthy.
type Light string

// The results of a window.
const (
	Green   Light = "green"
	Red     Light = "red"
	Unknown Light = "unknown"
)

// Window is one stretch of time after the remediation.
type Window struct {
	telemetry.Range
	Light Light `json:"light"`
	// Text gives the figures, or says why there are none.
	Text string `json:"text"`
}

// Progress is the state of a verification between windows.
type Progress struct {
	Services []string `json:"services"`
	// Before is the stretch before the onset that the windows are compared with, and Baseline its health.
	Before   telemetry.Range             `json:"before"`
	Baseline map[string]telemetry.Health `json:"baseline,omitempty"`
	// Ill is the stretch just before the remediation, and During its health.
	Ill    telemetry.Range             `json:"ill"`
	During map[string]telemetry.Health `json:"during,omitempty"`
	// Measured is set once Baseline and During have been read for all of Services.
	Measured bool `json:"measured"`
	// AwaitAlerts is set while the windows are green but an alert whose condition error rate and
	// latency cannot show is still firing.
	AwaitAlerts bool `json:"await_alerts,omitempty"`
	// Windows are the latest ones, oldest first.
	Windows []Window `json:"windows"`
	// Streak counts the green windows in a row, of the Needed.
	Streak int `json:"streak"`
	Needed int `json:"needed"`
	// From is the start of the next window, and Next when its data will have arrived.
	From     time.Time `json:"from"`
	Next     time.Time `json:"next"`
	Deadline time.Time `json:"deadline"`
}
