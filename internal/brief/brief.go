// Package brief holds the Incident Brief and the honesty rules that every brief passes, whoever wrote it.
package brief

import (
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

// Verdict is how far the evidence settles the cause.
type Verdict string

// The verdicts.
const (
	Likely       Verdict = "likely"
	Ambiguous    Verdict = "ambiguous"
	Inconclusive Verdict = "inconclusive"
	NotAnOutage  Verdict = "not_an_outage"
)

// Cause is the kind of a fault.
type Cause string

// The kinds of cause.
const (
	BadDeploy      Cause = "bad_deploy"
	ConfigChange   Cause = "config_change"
	Crash          Cause = "crash" // down, hung or unreachable
	CPU            Cause = "cpu"
	Memory         Cause = "memory"
	ExhaustedPool  Cause = "exhausted_pool"
	SlowDependency Cause = "slow_dependency" // a slow service, or the network to it
	Load           Cause = "load"
	ThirdParty     Cause = "third_party"
	NoisyNeighbour Cause = "noisy_neighbour"
	Certificate    Cause = "certificate"
	Disk           Cause = "disk"
	Errors         Cause = "application_error" // the service fails or misbehaves, and nothing says why
	BadThreshold   Cause = "bad_threshold"
	Unknown        Cause = "unknown"
)

// Causes lists every kind of cause.
var Causes = []Cause{
	BadDeploy, ConfigChange, Crash, CPU, Memory, ExhaustedPool, SlowDependency, Load, ThirdParty,
	NoisyNeighbour, Certificate, Disk, Errors, BadThreshold, Unknown,
}

var causeLabels = map[Cause]string{
	BadDeploy: "bad deploy", ConfigChange: "config change", Crash: "crash or outage", CPU: "CPU saturation",
	Memory: "out of memory", ExhaustedPool: "exhausted pool", SlowDependency: "slow dependency or network",
	Load: "load", ThirdParty: "third-party failure", NoisyNeighbour: "noisy neighbour",
	Certificate: "certificate failure", Disk: "disk", Errors: "application error",
	BadThreshold: "bad alert threshold", Unknown: "unknown cause",
}

// Label is the cause as a person would say it.
func (c Cause) Label() string { return causeLabels[c] }

// Brief is what an investigation found.
type Brief struct {
	Summary string    `json:"summary"`
	Onset   time.Time `json:"onset,omitzero"`
	Verdict Verdict   `json:"verdict"`
	// Hypotheses are best first, at most five.
	Hypotheses    []Hypothesis   `json:"hypotheses"`
	Evidence      []Evidence     `json:"evidence"`
	Timeline      []Moment       `json:"timeline"`
	BlastRadius   []string       `json:"blast_radius"`
	BlindSpots    []string       `json:"blind_spots"`
	Memory        []Recollection `json:"memory"`
	Actions       []Action       `json:"actions"`
	OpenQuestions []OpenQuestion `json:"open_questions"`
	// Graph is the part of the dependency graph around the hypotheses and the blast radius.
	Graph []telemetry.Edge `json:"graph,omitempty"`
	// Notes say what happened to the investigation itself, such as a model that timed out.
	Notes []string `json:"notes,omitempty"`
}

// Top returns the leading hypothesis, if there is one.
func (b *Brief) Top() (Hypothesis, bool) {
	if b == nil || len(b.Hypotheses) == 0 {
		return Hypothesis{}, false
	}
	return b.Hypotheses[0], true
}

// Hypothesis is one explanation of the incident. Its service and cause identify it.
type Hypothesis struct {
	Service   string `json:"service"`
	Cause     Cause  `json:"cause"`
	Statement string `json:"statement"`
	// Confidence is the probability that Service is the origin.
	Confidence float64 `json:"confidence"`
	// Supporting and Contradicting are evidence ids.
	Supporting    []string `json:"supporting"`
	Contradicting []string `json:"contradicting"`
	WouldChange   string   `json:"would_change"`
}

// Evidence is one observation, with what a reader needs to check it.
type Evidence struct {
	ID      string `json:"id"`
	Text    string `json:"text"`
	Service string `json:"service,omitempty"`
	// Symptom names the observation without its numbers or service, as in "latency up", so that
	// incidents can be compared. It is empty for an observation that nothing changed.
	Symptom string    `json:"symptom,omitempty"`
	Query   string    `json:"query"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Link    string    `json:"link,omitempty"`
	Chart   *Chart    `json:"chart,omitempty"`
}

// Chart is a metric thinned to at most 60 points. Times are Unix milliseconds.
type Chart struct {
	// Unit is "s", "bytes", "ratio" (0 to 1), "/s", or empty when unknown.
	Unit   string    `json:"unit,omitempty"`
	Times  []int64   `json:"times"`
	Values []float64 `json:"values"`
}

// MomentKind says what a timeline entry marks.
type MomentKind string

// The kinds of timeline entry.
const (
	Changed MomentKind = "change"
	Began   MomentKind = "onset"
	Spread  MomentKind = "symptom"
	Alerted MomentKind = "alert"
)

// Moment is one entry of the timeline.
type Moment struct {
	Time    time.Time  `json:"time"`
	Kind    MomentKind `json:"kind"`
	Service string     `json:"service,omitempty"`
	Text    string     `json:"text"`
}

// Recollection is a similar past incident.
type Recollection struct {
	Incident   string  `json:"incident"`
	Similarity float64 `json:"similarity"`
	// Text reads like "82% similar to INC-0007 (out of memory, restart verified)".
	Text string `json:"text"`
}

// ActionKind is what an action asks of a person.
type ActionKind string

// The kinds of action.
const (
	Observe   ActionKind = "observe"
	Verify    ActionKind = "verify"
	Remediate ActionKind = "remediate"
	Escalate  ActionKind = "escalate"
)

// Action is a next step. A brief lists them by urgency.
type Action struct {
	Kind ActionKind `json:"kind"`
	Text string     `json:"text"`
}

// OpenQuestion is something the brief does not know, and the check that would answer it.
type OpenQuestion struct {
	Question string `json:"question"`
	Check    string `json:"check"`
	// Run is set when the source can answer the check.
	Run *telemetry.Check `json:"run,omitempty"`
}

// Shift records that a hypothesis's confidence moved, and why.
type Shift struct {
	Service string  `json:"service"`
	Cause   Cause   `json:"cause"`
	Old     float64 `json:"old"`
	New     float64 `json:"new"`
	Reason  string  `json:"reason"`
}
