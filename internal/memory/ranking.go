package memory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/brief"
)

const (
	// Each confirmed case adds one to the factor on its hypothesis's odds, and all of them together
	// add at most maxCases. So it takes two cases and no dissent to settle an even tie.
	maxCases = 4
	// maxGain keeps a weak lead from becoming likely on memory alone.
	maxGain = 0.35
	// minGain is the least that is worth rewriting a brief for.
	minGain = 0.01
	// A cause is named by nearly a whole case, and only if most of the cases agree on it.
	minNamingWeight, namingMajority = 0.75, 0.75
)

func vague(c brief.Cause) bool { return c == brief.Errors || c == brief.Unknown }

func (p precedent) supports(h brief.Hypothesis) bool {
	return p.Service == h.Service && (p.Cause == h.Cause || vague(p.Cause) || vague(h.Cause))
}

func (ps precedents) supporting(h brief.Hypothesis) precedents {
	return ps.where(func(p precedent) bool { return p.supports(h) })
}

// reweigh raises the one hypothesis that confirmed cases favour, and the others make room. Unless
// the evidence is tied, only the lead may be raised, so it is never unseated.
func reweigh(b brief.Brief, confirmed precedents) brief.Brief {
	if len(b.Hypotheses) == 0 || len(confirmed) == 0 {
		return b
	}
	scale := min(1, maxCases/confirmed.weight())
	// What no hypothesis explains takes part too, with the cases that confirmed something else.
	elsewhere := confirmed.where(func(p precedent) bool { return !slices.ContainsFunc(b.Hypotheses, p.supports) })
	factors := make([]float64, len(b.Hypotheses))
	favoured, total, unexplained := 0, 0.0, 1.0
	for i, h := range b.Hypotheses {
		factors[i] = 1 + scale*confirmed.supporting(h).weight()
		total += factors[i] * h.Confidence
		unexplained -= h.Confidence
		if b.Verdict == brief.Ambiguous && factors[i] > factors[favoured] {
			favoured = i
		}
	}
	// A case from elsewhere is dissent even when today's hypotheses leave no room for it.
	total += unexplained + scale*elsewhere.weight()*b.Hypotheses[favoured].Confidence

	old := b.Hypotheses[favoured]
	raised := min(factors[favoured]*old.Confidence/total, old.Confidence+maxGain, brief.ActAbove)
	if raised < old.Confidence+minGain {
		return withDissent(b, confirmed)
	}
	b.Hypotheses = slices.Clone(b.Hypotheses)
	for i := range b.Hypotheses {
		b.Hypotheses[i].Confidence *= (1 - raised) / (1 - old.Confidence)
	}
	b.Hypotheses[favoured].Confidence = raised
	return withNote(brief.Rewrite(b), fmt.Sprintf("Memory raised %s from %s to %s: it was the confirmed origin of %s.",
		old.Service, brief.Percent(old.Confidence), brief.Percent(raised), confirmed.supporting(old)))
}

// withDissent tells the reader when the past points elsewhere and was not followed.
func withDissent(b brief.Brief, confirmed precedents) brief.Brief {
	if len(confirmed.supporting(b.Hypotheses[0])) > 0 {
		return b
	}
	p := confirmed[0]
	return withNote(b, fmt.Sprintf("%s looked alike but had another cause (%s in %s). Today's evidence decides the ranking.",
		p.Incident, p.Cause.Label(), p.Service))
}

// nameCause gives the lead the kind of cause that the same symptoms turned out to have, if the evidence gave none.
func nameCause(b brief.Brief, confirmed precedents) brief.Brief {
	top, ok := b.Top()
	if !ok || !vague(top.Cause) {
		return b
	}
	return renameLead(b, confirmed.consensusOn(top.Service))
}

// shortages look like mere slowness in a service whose resources nobody measures.
var shortages = []brief.Cause{brief.CPU, brief.Memory, brief.ExhaustedPool}

// nameShortage says why a slow lead is slow, if no metric could and people have twice found out. A
// verified fix is no witness here: a restart ends any of these, whatever the brief called it.
func nameShortage(b brief.Brief, confirmed precedents) brief.Brief {
	top, ok := b.Top()
	if !ok || top.Cause != brief.SlowDependency || !slices.ContainsFunc(b.BlindSpots, func(spot string) bool {
		return strings.Contains(spot, "no CPU or memory metrics of "+top.Service+",")
	}) {
		return b
	}
	agreeing := confirmed.where(func(p precedent) bool { return p.ConfirmedBy == ByPerson }).consensusOn(top.Service)
	if len(agreeing) < 2 || !slices.Contains(shortages, agreeing[0].Cause) {
		return b
	}
	return renameLead(b, agreeing)
}

// consensusOn returns the cases that agree on the cause in a service, if there are enough of them.
func (ps precedents) consensusOn(service string) precedents {
	named := ps.where(func(p precedent) bool { return p.Service == service && !vague(p.Cause) })
	for _, p := range named {
		agreeing := named.where(func(other precedent) bool { return other.Cause == p.Cause })
		if agreeing.weight() >= max(minNamingWeight, namingMajority*named.weight()) {
			return agreeing
		}
	}
	return nil
}

func renameLead(b brief.Brief, agreeing precedents) brief.Brief {
	top := b.Hypotheses[0]
	if len(agreeing) == 0 || !nameable(b, top.Service, agreeing[0].Cause) {
		return b
	}
	top.Cause, top.WouldChange = agreeing[0].Cause, ""
	top.Statement += fmt.Sprintf(" Only memory names the cause: %s in %s.", top.Cause.Label(), agreeing)
	// The fix now rests on memory, so the brief must not lead with it.
	top.Confidence = min(top.Confidence, brief.ActAbove)
	b.Hypotheses = slices.Concat([]brief.Hypothesis{top}, b.Hypotheses[1:])
	return brief.Rewrite(b)
}

// nameable is false for a cause that today's evidence speaks against, or has already weighed.
func nameable(b brief.Brief, service string, cause brief.Cause) bool {
	switch cause {
	case brief.BadThreshold: // The service was seen to misbehave.
		return false
	case brief.BadDeploy:
		if !slices.ContainsFunc(b.Timeline, func(m brief.Moment) bool { return m.Kind == brief.Changed && m.Service == service }) {
			return false
		}
	}
	return !slices.ContainsFunc(b.Hypotheses, func(h brief.Hypothesis) bool { return h.Service == service && h.Cause == cause })
}
