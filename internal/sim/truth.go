package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/runbook"
)

// Truth is what is really wrong.
type Truth struct {
	Service string      `json:"service"`
	Cause   brief.Cause `json:"cause"`
	// Fix is the runbook that heals Service, and empty when none does.
	Fix runbook.ID `json:"fix,omitempty"`
	// Rival is set when the telemetry would be the same had this other service been at fault.
	Rival string    `json:"rival,omitempty"`
	Onset time.Time `json:"onset"`
}

func (t Truth) String() string {
	text := fmt.Sprintf("%s (%s)", t.Service, t.Cause.Label())
	if t.Rival != "" {
		text += ", which telemetry cannot tell from " + t.Rival
	}
	return text
}

// Fixable reports whether the right ending is a verified fix, rather than no action.
func (t Truth) Fixable() bool { return t.Fix != "" && t.Rival == "" }

// Within reports whether the right service and cause are among a brief's first n hypotheses.
func (t Truth) Within(b *brief.Brief, n int) bool { return lists(b, n, t.Service, t.Cause) }

// Diagnosed reports whether a brief is as right as the telemetry allows: the right service and cause
// first or, where there is a rival, both in the first two and the verdict ambiguous.
func (t Truth) Diagnosed(b *brief.Brief) bool {
	if t.Rival == "" {
		return t.Within(b, 1)
	}
	return t.Within(b, 2) && lists(b, 2, t.Rival, t.Cause) && b.Verdict == brief.Ambiguous
}

// HealedBy reports whether a runbook on a service is the right action.
func (t Truth) HealedBy(id runbook.ID, service string) bool {
	return id == t.Fix && service == t.Service
}

func lists(b *brief.Brief, n int, service string, cause brief.Cause) bool {
	return b != nil && slices.ContainsFunc(b.Hypotheses[:min(n, len(b.Hypotheses))], func(h brief.Hypothesis) bool {
		return h.Service == service && h.Cause == cause
	})
}
