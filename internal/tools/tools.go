// Package tools holds the read-only tools that a language model, or a client of the MCP server, uses
// on an incident. Only they write evidence: whoever calls them can cite it, and cannot make it up.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

const (
	// resultTokens caps one result.
	resultTokens = 1200
	callTimeout  = 30 * time.Second
)

// Spec describes a tool to its caller.
type Spec struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Schema is the JSON Schema of the arguments, which are an object.
	Schema json.RawMessage `json:"schema"`
}

// Kit is what the tools read. Source and Catalog may be nil.
type Kit struct {
	Source       telemetry.Source
	Catalog      *runbook.Catalog
	Investigator *investigate.Investigator
	RunbooksDir  string
}

// Session is the tools at work on one incident. It is not safe for concurrent use.
type Session struct {
	kit      Kit
	incident *incident.Incident
	now      time.Time
	// Data is all that is known, and Gathered the part that this session read from the source.
	Data, Gathered *telemetry.Data
	// Evidence is the brief's, followed by what the tools have found.
	Evidence []brief.Evidence
	// CallsLeft is how many more times the source may be called.
	CallsLeft int
}

// Open starts a session on masked data, which may call the source so many times. It changes none of its arguments.
func (k Kit) Open(inc *incident.Incident, data *telemetry.Data, now time.Time, calls int) *Session {
	s := &Session{kit: k, incident: inc, now: now, Data: &telemetry.Data{}, Gathered: &telemetry.Data{}, CallsLeft: max(calls, 0)}
	s.Data.Merge(data)
	if inc.Brief != nil {
		s.Evidence = slices.Clone(inc.Brief.Evidence)
	}
	return s
}

// Result is what a call found. It survives JSON, so that it can be checkpointed and kept again.
type Result struct {
	// Text is masked and capped, and says what was cut.
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
	// Evidence is what was not known before.
	Evidence []brief.Evidence `json:"evidence,omitempty"`
	// Data is set when the source was called.
	Data *telemetry.Data `json:"data,omitempty"`
}

// Failure is the result of a call that could not be made.
func Failure(format string, args ...any) Result {
	return Result{Text: Line(fmt.Sprintf(format, args...), maxLine), Failed: true}
}

// Call runs a tool and leaves the session as it was; see Keep.
func (s *Session) Call(ctx context.Context, name string, arguments []byte) Result {
	i := slices.IndexFunc(builtIn, func(t tool) bool { return t.name == name })
	if i < 0 {
		return Failure("There is no tool called %q.", name)
	}
	var a args
	if len(arguments) > 0 {
		if err := json.Unmarshal(arguments, &a); err != nil {
			return Failure("The arguments of %s do not fit its schema: %v.", name, err)
		}
	}
	if a.Service == "" && slices.Contains(builtIn[i].required, "service") {
		return Failure("%s needs a service.", name)
	}
	return builtIn[i].run(s, ctx, a)
}

// Keep adds what a call found to the session.
func (s *Session) Keep(r Result) {
	s.Evidence = append(s.Evidence, r.Evidence...)
	if r.Data != nil {
		s.CallsLeft = max(s.CallsLeft-len(r.Data.Calls), 0)
		s.Data.Merge(r.Data)
		s.Gathered.Merge(r.Data)
	}
}

// Diagnose has the engine explain data, with no call to the source.
func (s *Session) Diagnose(data *telemetry.Data) brief.Brief {
	alerts := make([]alert.Alert, len(s.incident.Alerts))
	for i, member := range s.incident.Alerts {
		alerts[i] = member.Alert
	}
	own := &telemetry.Data{}
	own.Merge(data)
	return s.kit.Investigator.Rediagnose(alerts, own).Brief
}

// Allowed lists the runbooks that the incident may run.
func (s *Session) Allowed() []runbook.Entry {
	if s.kit.Catalog == nil {
		return nil
	}
	return s.kit.Catalog.Allowed(s.incident.Scope())
}

// Enter returns the ledger with e in it, and the id that e has there.
func Enter(ledger []brief.Evidence, e brief.Evidence) ([]brief.Evidence, string) {
	last := 0
	for _, known := range ledger {
		if known.Service == e.Service && known.Text == e.Text {
			return ledger, known.ID
		}
		n, _ := strconv.Atoi(strings.TrimLeft(known.ID, "Ee")) // An id of another form cannot collide.
		last = max(last, n)
	}
	e.ID = "E" + strconv.Itoa(last+1)
	return append(ledger, e), e.ID
}

// One call lists at most maxFindings pieces of evidence, of maxEvidence characters each.
const maxFindings, maxEvidence = 10, 320

// report lists the strongest findings as evidence, after some lines of our own.
func (s *Session) report(found []finding, lines ...string) Result {
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(b.weight, a.weight) })
	if len(found) > maxFindings {
		lines = append(lines, fmt.Sprintf("The %d that changed most, of %d:", maxFindings, len(found)))
	}
	ledger := slices.Clone(s.Evidence)
	for _, f := range found[:min(len(found), maxFindings)] {
		f.Text, f.Service = Line(f.Text, maxEvidence), Line(f.Service, 200)
		f.From, f.To = s.span().From, s.span().To
		ledger, f.ID = Enter(ledger, f.Evidence)
		lines = append(lines, Cite(f.Evidence))
	}
	return Result{Text: Fit(lines, resultTokens), Evidence: ledger[len(s.Evidence):]}
}

// span is from the start of the investigation's data up to now, or as far as a source is asked to read.
func (s *Session) span() telemetry.Range {
	const longest = 3 * time.Hour
	from := s.Data.Range.From
	if from.IsZero() {
		from = s.onset().Add(-investigate.Lookback)
	}
	to := s.now
	if to.Sub(from) > longest {
		to = from.Add(longest)
	}
	return telemetry.Range{From: from, To: to}
}

// onset parts before from after.
func (s *Session) onset() time.Time {
	if b := s.incident.Brief; b != nil && !b.Onset.IsZero() {
		return b.Onset
	}
	first := cmp.Or(s.incident.OpenedAt, s.now)
	for _, a := range s.incident.Alerts {
		if !a.StartsAt.IsZero() && a.StartsAt.Before(first) {
			first = a.StartsAt
		}
	}
	return first
}
