package memory

import (
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
)

const (
	// recentDays bounds how long a failure counts. An avoided fix is not run, so it could never clear its name.
	recentDays = 30
	// loneFailureBars is how long a single failure keeps a fix from being proposed. Later it is only a warning.
	loneFailureBars = 24 * time.Hour
	// A fix is avoided when its failures outweigh its successes by avoidMargin.
	avoidMargin = 0.5
	// recurringAfter is how many recent successes of one fix make a problem recurring.
	recurringAfter = 2
)

// adviseFixes weighs each fix that was run on the lead's service in similar incidents.
func adviseFixes(b brief.Brief, alike precedents, now time.Time) Advice {
	advice := Advice{Brief: b}
	top, ok := b.Top()
	if !ok {
		return advice
	}
	recent := func(p precedent) bool { return p.EndedAt.After(now.AddDate(0, 0, -recentDays)) }
	for _, fix := range fixesOn(top.Service, alike) {
		worked := alike.where(func(p precedent) bool {
			return p.Fix == fix && p.Outcome == incident.Verified && p.Service == top.Service && p.Cause == top.Cause
		})
		// A failure on what proved to be another fault says nothing of this one, unless the two cannot be told apart.
		failed := alike.where(func(p precedent) bool {
			return p.Fix == fix && p.Outcome == incident.Failed && recent(p) && (p.supports(top) || p.overlap >= fullOverlap)
		})
		lately := worked.where(recent)
		switch doubted := failed.weight() >= lately.weight()+avoidMargin; {
		case doubted && len(failed) == 1 && now.Sub(failed[0].EndedAt) > loneFailureBars:
			advice.Brief = withWarning(advice.Brief, fix, failed, "")
		case doubted:
			advice.Avoid = append(advice.Avoid, fix)
			advice.Brief = withWarning(advice.Brief, fix, failed, " It will not be proposed.")
		case worked.weight() > failed.weight():
			advice.Prefer = append(advice.Prefer, fix)
			if len(lately) >= recurringAfter {
				advice.Brief.Actions = append(slices.Clip(advice.Brief.Actions), recurring(fix, lately))
			}
		}
	}
	return advice
}

func fixesOn(service string, alike precedents) []runbook.Fix {
	var fixes []runbook.Fix
	for _, p := range alike {
		if p.Fix.Runbook != "" && p.Fix.Service == service && !slices.Contains(fixes, p.Fix) {
			fixes = append(fixes, p.Fix)
		}
	}
	return fixes
}

// withWarning puts a warning ahead of any action that would repeat the fix.
func withWarning(b brief.Brief, fix runbook.Fix, failed precedents, consequence string) brief.Brief {
	warning := brief.Action{Kind: brief.Verify, Text: fmt.Sprintf(
		"Before another %s of %s, find out why it did not help in %s.%s", fixName(fix), fix.Service, failed, consequence)}
	b.Actions = slices.Concat([]brief.Action{warning}, b.Actions)
	return b
}

func recurring(fix runbook.Fix, worked precedents) brief.Action {
	return brief.Action{Kind: brief.Verify, Text: fmt.Sprintf(
		"This is a recurring problem: %s needed a %s in %s, all within %d days. Find a fix that lasts.",
		fix.Service, fixName(fix), worked, recentDays)}
}
