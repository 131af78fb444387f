package brief

import (
	"cmp"
	"math"
	"slices"
)

// The confidences at which a brief changes what it says.
const (
	// MaxHypotheses is how many hypotheses a brief holds.
	MaxHypotheses = 5
	// ActAbove is the confidence above which the first action may be a fix.
	ActAbove = 0.85
	// NegligibleBelow is the confidence below which a hypothesis is listed, but is no lead.
	NegligibleBelow = 0.01
	// SettledAt is the confidence from which a brief needs no open question.
	SettledAt = 0.9
	// LikelyAt is the confidence from which a lead with no close rival is likely.
	LikelyAt = 0.65
	// Two hypotheses tie when they hold tieMass between them and the second has tieShare of the first.
	tieMass, tieShare = 0.5, 0.4
)

// Enforce returns the brief with the honesty rules applied: every cited id exists, every hypothesis
// has support, confidences sum to at most 1, the verdict follows from them, doubt comes with an open
// question, and only near certainty leads with a fix. It leaves its argument as it was, and applying
// it twice changes nothing more. It keeps the summary; see Rewrite.
func Enforce(b Brief) Brief {
	b.Evidence = distinctEvidence(b.Evidence)
	b.Hypotheses = supported(b.Hypotheses, b.Evidence)
	b.Verdict = verdictOf(b.Hypotheses)
	top, _ := b.Top()
	if len(b.OpenQuestions) == 0 && top.Confidence < SettledAt {
		b.OpenQuestions = questionsFor(b)
	}
	if len(b.Actions) == 0 {
		b.Actions = actionsFor(b)
	}
	if top.Confidence <= ActAbove {
		b.Actions = lookFirst(b)
	}
	if b.Summary == "" {
		b.Summary = summaryOf(b)
	}
	b.Timeline = own(b.Timeline)
	slices.SortStableFunc(b.Timeline, func(x, y Moment) int { return x.Time.Compare(y.Time) })
	b.BlastRadius, b.BlindSpots, b.Memory = own(b.BlastRadius), own(b.BlindSpots), own(b.Memory)
	b.Actions, b.OpenQuestions = own(b.Actions), own(b.OpenQuestions)
	return b
}

// Rewrite is Enforce for a brief whose confidences have moved: it also writes the summary, the
// actions and the open questions anew. Add any of your own afterwards.
func Rewrite(b Brief) Brief {
	b.Summary, b.Actions, b.OpenQuestions = "", nil, nil
	return Enforce(b)
}

// own returns a copy that is never nil, so that JSON shows an empty list.
func own[T any](items []T) []T { return append(make([]T, 0, len(items)), items...) }

func distinctEvidence(evidence []Evidence) []Evidence {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(own(evidence), func(e Evidence) bool {
		repeat := seen[e.ID]
		seen[e.ID] = true
		return repeat
	})
}

func supported(hypotheses []Hypothesis, evidence []Evidence) []Hypothesis {
	out := make([]Hypothesis, 0, len(hypotheses))
	for _, h := range hypotheses {
		h.Supporting, h.Contradicting = existing(h.Supporting, evidence), existing(h.Contradicting, evidence)
		if !slices.Contains(Causes, h.Cause) {
			h.Cause = Unknown
		}
		if math.IsNaN(h.Confidence) {
			h.Confidence = 0
		}
		h.Confidence = min(max(h.Confidence, 0), 1)
		if h.WouldChange == "" {
			h.WouldChange = WouldChange(h.Service, h.Cause)
		}
		if len(h.Supporting) > 0 {
			out = append(out, h)
		}
	}
	slices.SortStableFunc(out, func(x, y Hypothesis) int { return cmp.Compare(y.Confidence, x.Confidence) })
	seen := map[identity]bool{}
	out = slices.DeleteFunc(out, func(h Hypothesis) bool {
		repeat := seen[h.identity()]
		seen[h.identity()] = true
		return repeat
	})
	out = out[:min(len(out), MaxHypotheses)]
	total := 0.0
	for _, h := range out {
		total += h.Confidence
	}
	if total > 1 {
		// The margin keeps rounding from carrying the sum past 1 again.
		for i := range out {
			out[i].Confidence /= total * (1 + 1e-12)
		}
	}
	return out
}

func existing(ids []string, evidence []Evidence) []string {
	out := []string{}
	for _, id := range ids {
		if !slices.Contains(out, id) && slices.ContainsFunc(evidence, func(e Evidence) bool { return e.ID == id }) {
			out = append(out, id)
		}
	}
	return out
}

func verdictOf(hypotheses []Hypothesis) Verdict {
	if len(hypotheses) == 0 {
		return Inconclusive
	}
	top, second := hypotheses[0], 0.0
	if len(hypotheses) > 1 {
		second = hypotheses[1].Confidence
	}
	switch {
	case top.Confidence+second >= tieMass && second >= tieShare*top.Confidence:
		return Ambiguous
	case top.Confidence < LikelyAt:
		return Inconclusive
	case top.Cause == BadThreshold:
		return NotAnOutage
	default:
		return Likely
	}
}

// lookFirst moves an action that only looks to the front, adding one if there is none.
func lookFirst(b Brief) []Action {
	i := slices.IndexFunc(b.Actions, func(a Action) bool { return a.Kind == Observe || a.Kind == Verify })
	if i < 0 {
		return slices.Concat([]Action{lookAction(b)}, b.Actions)
	}
	return slices.Concat(b.Actions[i:i+1], b.Actions[:i], b.Actions[i+1:])
}

type identity struct {
	service string
	cause   Cause
}

func (h Hypothesis) identity() identity { return identity{h.Service, h.Cause} }

// Diff lists the hypotheses whose confidence moved by half a point or more, in the order of the new
// brief and then of the old. One that is absent from a brief has confidence zero there.
func Diff(old, latest Brief, reason string) []Shift {
	var shifts []Shift
	seen := map[identity]bool{}
	for _, h := range slices.Concat(latest.Hypotheses, old.Hypotheses) {
		before, after := old.confidence(h.identity()), latest.confidence(h.identity())
		if !seen[h.identity()] && math.Abs(after-before) >= 0.005 {
			shifts = append(shifts, Shift{Service: h.Service, Cause: h.Cause, Old: before, New: after, Reason: reason})
		}
		seen[h.identity()] = true
	}
	return shifts
}

func (b *Brief) confidence(id identity) float64 {
	for _, h := range b.Hypotheses {
		if h.identity() == id {
			return h.Confidence
		}
	}
	return 0
}
