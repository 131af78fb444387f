package reason

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/tools"
)

// settled reports whether a brief has made up its mind, either way.
func settled(b brief.Brief) bool { return b.Verdict == brief.Likely || b.Verdict == brief.NotAnOutage }

// sameLead reports whether two briefs are settled on the same hypothesis.
func sameLead(a, b brief.Brief) bool {
	return settled(a) && a.Verdict == b.Verdict && same(a.Hypotheses[0], b.Hypotheses[0])
}

func same(a, b brief.Hypothesis) bool { return a.Service == b.Service && a.Cause == b.Cause }

func confidence(b brief.Brief, h brief.Hypothesis) float64 {
	if i := slices.IndexFunc(b.Hypotheses, func(other brief.Hypothesis) bool { return same(h, other) }); i >= 0 {
		return b.Hypotheses[i].Confidence
	}
	return 0
}

// revise returns old with other hypotheses, and with the evidence in the ledger that they cite. Every
// change to a brief passes through here: it comes out settled only on the lead of old, or of one of
// the engine's own briefs.
func revise(old brief.Brief, hypotheses []brief.Hypothesis, ledger []brief.Evidence, engine ...brief.Brief) brief.Brief {
	b := old
	b.Evidence = ledger
	b.Hypotheses = slices.DeleteFunc(slices.Clone(hypotheses), func(h brief.Hypothesis) bool {
		// One that the engine listed at zero has not been dropped by anyone.
		return h.Confidence <= 0 && !slices.ContainsFunc(old.Hypotheses, func(was brief.Hypothesis) bool { return same(h, was) && was.Confidence == 0 })
	})
	b = brief.Enforce(b)
	if settled(b) && !slices.ContainsFunc(append(engine, old), func(trusted brief.Brief) bool { return sameLead(trusted, b) }) {
		b.Hypotheses[0].Confidence = unsettled
	}
	var cited []string
	for _, h := range b.Hypotheses {
		cited = slices.Concat(cited, h.Supporting, h.Contradicting)
	}
	b.Evidence = withEvidence(old.Evidence, ledger, cited)
	if len(brief.Diff(old, b, "")) == 0 && b.Verdict == old.Verdict {
		return unblame(brief.Enforce(b))
	}
	return unblame(brief.Rewrite(b))
}

// withEvidence adds the cited entries of the ledger to what is held.
func withEvidence(held, ledger []brief.Evidence, cited []string) []brief.Evidence {
	return slices.Concat(held, slices.DeleteFunc(slices.Clone(ledger), func(e brief.Evidence) bool {
		return holds(held, e.ID) || !slices.Contains(cited, e.ID)
	}))
}

// remeasure moves each confidence by as much as the newly gathered data moves the engine's, so that
// what memory, a model or a person has added to the brief is not lost.
func (r *run) remeasure(old brief.Brief) brief.Brief {
	if g := r.session.Gathered; len(g.Series)+len(g.Operations)+len(g.Logs)+len(g.Changes)+len(g.Workloads) == 0 {
		return old
	}
	before, after := KeepRulings(old, r.session.Diagnose(r.Data)), KeepRulings(old, r.session.Diagnose(r.session.Data))
	if len(brief.Diff(before, after, "")) == 0 {
		return old
	}
	convinced := settled(after) && !sameLead(before, after)
	var hypotheses []brief.Hypothesis
	for _, h := range after.Hypotheses {
		if !convinced {
			h.Confidence += confidence(old, h) - confidence(before, h)
		}
		h.Supporting, h.Contradicting = r.adopt(after, h.Supporting), r.adopt(after, h.Contradicting)
		hypotheses = append(hypotheses, h)
	}
	for _, h := range old.Hypotheses {
		if !convinced && confidence(after, h) == 0 {
			h.Confidence -= confidence(before, h) + lossUnderAnotherName(h, old, before, after)
			hypotheses = append(hypotheses, h)
		}
	}
	return revise(old, hypotheses, r.session.Evidence, after)
}

// lossUnderAnotherName is what new data took from the engine's hypothesis that memory or a model renamed to h.
func lossUnderAnotherName(h brief.Hypothesis, old, before, after brief.Brief) float64 {
	i := slices.IndexFunc(before.Hypotheses, func(was brief.Hypothesis) bool { return was.Service == h.Service && confidence(old, was) == 0 })
	if i < 0 || confidence(before, h) > 0 {
		return 0
	}
	return max(0, before.Hypotheses[i].Confidence-confidence(after, before.Hypotheses[i]))
}

// adopt enters the cited evidence of another brief in the ledger, where ids never change their meaning.
func (r *run) adopt(from brief.Brief, cited []string) []string {
	var adopted []string
	for _, id := range cited {
		if i := slices.IndexFunc(from.Evidence, func(e brief.Evidence) bool { return e.ID == id }); i >= 0 {
			r.session.Evidence, id = tools.Enter(r.session.Evidence, from.Evidence[i])
			adopted = append(adopted, id)
		}
	}
	return adopted
}

// A person's ruling is kept in the brief as evidence with this in place of a query.
const ruledOut = "ruled out by a responder"

func isRuledOut(evidence []brief.Evidence, service string) bool {
	return slices.ContainsFunc(evidence, func(e brief.Evidence) bool { return e.Query == ruledOut && e.Service == service })
}

// KeepRulings returns the engine's latest brief without the services that people ruled out in the old one.
func KeepRulings(old, latest brief.Brief) brief.Brief {
	for _, e := range old.Evidence {
		if e.Query != ruledOut {
			continue
		}
		latest.Evidence, _ = tools.Enter(slices.Clone(latest.Evidence), e)
		if rest := without(latest.Hypotheses, e.Service); len(rest) < len(latest.Hypotheses) {
			latest.Hypotheses = rest
			latest = brief.Rewrite(latest)
		}
	}
	return unblame(latest)
}

// victims matches the list of those that a suspect hurts. A service that was ruled out may still be one.
var victims = regexp.MustCompile(`, which hurts [^\s,]+(, [^\s,]+)*( and \S+)?`)

// unblame replaces each statement that explains its suspect by a service that was ruled out.
func unblame(b brief.Brief) brief.Brief {
	hypotheses, changed := slices.Clone(b.Hypotheses), false
	for i, h := range hypotheses {
		plain, argument := fmt.Sprintf("%s remains a suspect (%s).", h.Service, h.Cause.Label()), victims.ReplaceAllString(h.Statement, "")
		if h.Statement != plain && slices.ContainsFunc(b.Evidence, func(e brief.Evidence) bool { return e.Query == ruledOut && mentions(argument, e.Service) }) {
			hypotheses[i].Statement, changed = plain, true
		}
	}
	if !changed {
		return b
	}
	b.Hypotheses = hypotheses
	return brief.Rewrite(b)
}

// mentions reports whether a text holds the name of a service, other than as part of a longer name.
func mentions(text, service string) bool {
	words := func(s string) string {
		fields := strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;:!?()[]'’"“”`, r) })
		return strings.ReplaceAll(" "+strings.Join(fields, " ")+" ", ". ", " ")
	}
	return strings.Contains(words(text), words(service))
}

// without drops a service, and shares its confidence among the rest and the unknown. No confidence
// more than doubles: when a near certainty falls, the runner-up has not become one.
func without(hypotheses []brief.Hypothesis, service string) []brief.Hypothesis {
	var rest []brief.Hypothesis
	left := 1.0
	for _, h := range hypotheses {
		if h.Service == service {
			left -= h.Confidence
		} else {
			rest = append(rest, h)
		}
	}
	for i := range rest {
		rest[i].Confidence /= max(left, 0.5)
	}
	return rest
}

// ruleOut returns the brief without a service, and with the ruling as evidence.
func (r *run) ruleOut(old brief.Brief, service, why string) brief.Brief {
	ruling := brief.Evidence{Service: service, Text: fmt.Sprintf("%s was %s", service, why), Query: ruledOut, From: r.Now, To: r.Now}
	old.Evidence, _ = tools.Enter(slices.Clone(old.Evidence), ruling)
	return revise(old, without(old.Hypotheses, service), old.Evidence, KeepRulings(old, r.session.Diagnose(r.session.Data)))
}
