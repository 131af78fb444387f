package reason

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/tools"
)

const (
	// unsettled is the most that a hypothesis gets without the engine's agreement: short of likely.
	unsettled = brief.LikelyAt - 0.01
	// hearsay is the most that a hypothesis gains from log text alone.
	hearsay = 0.15
)

// conclusion is what a model hands in. None of it is trusted.
type conclusion struct {
	Hypotheses []claim    `json:"hypotheses"`
	Runbook    runbook.ID `json:"runbook"`
}

type claim struct {
	Service       string      `json:"service"`
	Cause         brief.Cause `json:"cause"`
	Confidence    *float64    `json:"confidence"`
	Statement     string      `json:"statement"`
	Supporting    []string    `json:"supporting"`
	Contradicting []string    `json:"contradicting"`
}

func concluded(model, arguments string) ending {
	var c conclusion
	err := json.Unmarshal([]byte(arguments), &c)
	if err != nil || c.Hypotheses == nil || slices.ContainsFunc(c.Hypotheses, func(h claim) bool {
		return h.Confidence == nil || *h.Confidence < 0 || *h.Confidence > 1
	}) {
		return ending{problem: fmt.Sprintf("The model %s gave a conclusion that does not fit the schema.", model)}
	}
	c.Hypotheses = c.Hypotheses[:min(len(c.Hypotheses), 2*brief.MaxHypotheses)]
	return ending{conclusion: &c}
}

// ruling is a brief after a model's conclusion has been weighed.
type ruling struct {
	base, brief brief.Brief
	ledger      []brief.Evidence
	// reasons say why the model moved a service's confidence.
	reasons map[string]string
	notes   []string
}

// judge applies as much of a conclusion as its citations bear out. A proposal follows from a likely
// lead, so a model's word can neither make one nor unmake one: for that it must find data that moves
// the engine. Short of that it can reorder, add and drop.
func judge(base brief.Brief, c conclusion, ledger []brief.Evidence) ruling {
	r := ruling{base: base, brief: base, ledger: ledger, reasons: map[string]string{}}
	r.brief.Hypotheses = slices.Clone(base.Hypotheses)
	ignored := 0
	for _, h := range c.Hypotheses {
		if _, repeated := r.reasons[h.Service]; repeated || !r.weigh(h) {
			ignored++
		}
	}
	if ignored > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%d of the model's claims cited no evidence that bears them out, and were ignored.", ignored))
	}
	if settled(base) {
		r.keepLead()
	}
	r.brief = revise(base, r.brief.Hypotheses, ledger)
	if len(r.notes) == 0 && len(brief.Diff(base, r.brief, "")) == 0 {
		r.notes = []string{"The model checked this brief and moved no confidence."}
	}
	return r
}

// weigh applies one claim, and reports whether any of it stood.
func (r *ruling) weigh(c claim) bool {
	i := slices.IndexFunc(r.base.Hypotheses, func(h brief.Hypothesis) bool { return h.Service == c.Service && h.Cause == c.Cause })
	if i < 0 {
		i = slices.IndexFunc(r.base.Hypotheses, func(h brief.Hypothesis) bool { return h.Service == c.Service })
	}
	h := brief.Hypothesis{Service: c.Service, Cause: brief.Unknown}
	if i >= 0 {
		h = r.base.Hypotheses[i]
	}
	support, against := r.cited(c.Supporting, c.Service, h.Supporting, true), r.cited(c.Contradicting, c.Service, h.Contradicting, false)
	if len(support) == 0 && (len(against) == 0 || *c.Confidence >= h.Confidence) || isRuledOut(r.ledger, c.Service) {
		return false
	}
	least, most := bounds(h, support, against)
	isLead := i == 0 && settled(r.base)
	if isLead {
		most = h.Confidence
	} else if c.Cause != h.Cause && slices.ContainsFunc(support, func(e brief.Evidence) bool { return e.Service == c.Service && tools.Shows(e, c.Cause) }) {
		h.Cause, h.Statement, h.WouldChange = c.Cause, "", ""
	}
	h.Confidence = min(max(*c.Confidence, least), most)
	h.Supporting, h.Contradicting = slices.Concat(h.Supporting, ids(support)), slices.Concat(h.Contradicting, ids(against))

	cited, statement := slices.Concat(support, against), ""
	if c.Cause == h.Cause {
		statement = r.grounded(c, cited)
	}
	r.reasons[c.Service] = fmt.Sprint(cmp.Or(statement, "the model weighed the evidence"), " ", ids(cited))
	if !isLead {
		h.Statement = cmp.Or(statement, h.Statement, fmt.Sprintf("%s may be the origin (%s).", h.Service, h.Cause.Label()))
	} else if statement != "" {
		// The lead's own statement is what an approver reads, so it stays the engine's.
		r.notes = append(r.notes, "The model's reading: "+r.reasons[c.Service])
	}
	if i >= 0 {
		r.brief.Hypotheses[i] = h
	} else {
		r.brief.Hypotheses = append(r.brief.Hypotheses, h)
	}
	return true
}

// bounds says how far cited evidence lets a confidence move. It rises freely on a measured change in
// the service itself. It falls freely when the signs of its cause are absent, and otherwise by half:
// that something else is steady, or that a rival is sick too, does not refute it.
func bounds(h brief.Hypothesis, support, against []brief.Evidence) (least, most float64) {
	least, most = h.Confidence, h.Confidence
	for _, e := range support {
		if e.Service == h.Service && tools.FromLogs(e) {
			most = max(most, hearsay)
		} else if e.Service == h.Service {
			most = 1
		}
	}
	for _, e := range against {
		if least = min(least, h.Confidence/2); e.Service == h.Service && tools.Denies(e, h.Cause) {
			least = 0
		}
	}
	return least, most
}

// cited returns the cited evidence that bears on a service: what the engine already counts on that
// side, and what was observed of the service itself. A change supports, and its absence contradicts.
func (r *ruling) cited(cited []string, service string, counted []string, changed bool) []brief.Evidence {
	return slices.DeleteFunc(slices.Clone(r.ledger), func(e brief.Evidence) bool {
		bears := slices.Contains(counted, e.ID) || service != "" && e.Service == service && (e.Symptom != "") == changed
		return !bears || !slices.Contains(cited, e.ID)
	})
}

var (
	figure   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b\d+(\.\d+)?`) })
	citation = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b[Ee]\d+\b`) })
	// directive matches links, commands and calls to act, which a statement of cause has no use for.
	directive = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?i)://|www\\.|[`$|@]| --?[a-z]|\\b(approve|run|execute|ignore|kubectl|curl|sudo|please|must|should)\\b")
	})
)

// grounded returns a claim's statement, or nothing if it says more than its evidence: a figure, a
// service or an id from elsewhere, or something to do.
func (r *ruling) grounded(c claim, evidence []brief.Evidence) string {
	statement, known := tools.Line(c.Statement, 300), c.Service
	for _, e := range evidence {
		known += " " + tools.Cite(e)
	}
	for _, pattern := range []*regexp.Regexp{figure(), citation()} {
		given := pattern.FindAllString(known, -1)
		if slices.ContainsFunc(pattern.FindAllString(statement, -1), func(s string) bool { return !slices.Contains(given, s) }) {
			return ""
		}
	}
	words := strings.FieldsFunc(statement, func(r rune) bool { return strings.ContainsRune(" ,.;:'\"()", r) })
	if directive().MatchString(statement) || slices.ContainsFunc(r.ledger, func(e brief.Evidence) bool {
		return slices.Contains(words, e.Service) && !strings.Contains(known, e.Service)
	}) {
		return ""
	}
	return statement
}

// keepLead leaves a settled lead settled, and records the model's dissent.
func (r *ruling) keepLead() {
	lead, rivals := &r.brief.Hypotheses[0], r.brief.Hypotheses[1:]
	byConfidence := func(x, y brief.Hypothesis) int { return cmp.Compare(x.Confidence, y.Confidence) }
	if best := slices.MaxFunc(r.brief.Hypotheses, byConfidence); best.Confidence > max(lead.Confidence, confidence(r.base, best)) {
		r.notes = append(r.notes, fmt.Sprintf("The model favours %s (%s) %v, but the measurements single out %s.",
			best.Service, best.Cause.Label(), best.Supporting, lead.Service))
	}
	lead.Confidence = max(lead.Confidence, brief.LikelyAt)
	// Rivals give way until they fit beside the lead and none ties with it. The steps are enough to reach nothing.
	for range 200 {
		enforced := brief.Enforce(brief.Brief{Hypotheses: r.brief.Hypotheses, Evidence: r.ledger})
		if sameLead(r.base, enforced) && enforced.Hypotheses[0].Confidence == lead.Confidence {
			return
		}
		for i := range rivals {
			rivals[i].Confidence *= 0.95
		}
	}
	r.brief.Hypotheses = r.brief.Hypotheses[:1]
}

// shifts lists what moved since old, each with the model's reason if it gave one.
func (r ruling) shifts(old brief.Brief, otherwise string) []brief.Shift {
	shifts := brief.Diff(old, r.brief, otherwise)
	if len(brief.Diff(old, r.base, "")) == 0 {
		otherwise = "other hypotheses moved"
	}
	for i, s := range shifts {
		shifts[i].Reason = cmp.Or(r.reasons[s.Service], otherwise)
	}
	return shifts
}

// preferred returns the model's runbook if it is allowed for the lead's service and cause, and the
// model itself holds that lead.
func preferred(c conclusion, b brief.Brief, allowed []runbook.Entry) []runbook.Fix {
	top, _ := b.Top()
	if b.Verdict != brief.Likely || len(c.Hypotheses) == 0 {
		return nil
	}
	first, fix := c.Hypotheses[0], runbook.Fix{Runbook: c.Runbook, Service: top.Service}
	if first.Service == top.Service && first.Cause == top.Cause &&
		slices.ContainsFunc(first.Supporting, func(id string) bool { return slices.Contains(top.Supporting, id) }) &&
		slices.ContainsFunc(allowed, func(e runbook.Entry) bool { return e.Fix == fix && slices.Contains(e.Causes, top.Cause) }) {
		return []runbook.Fix{fix}
	}
	return nil
}

func ids(evidence []brief.Evidence) []string {
	list := make([]string, len(evidence))
	for i, e := range evidence {
		list[i] = e.ID
	}
	return list
}

func holds(evidence []brief.Evidence, id string) bool {
	return slices.ContainsFunc(evidence, func(e brief.Evidence) bool { return e.ID == id })
}
