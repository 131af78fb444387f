package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

// No method is ever certain, and each thing that could not be read may hide the cause.
const fullTrust, doubtPerBlindSpot = 0.98, 0.02

// writer builds the brief, and gives each piece of evidence one id.
type writer struct {
	*incident
	brief brief.Brief
	ids   map[string]string
}

func (in *incident) explain() brief.Brief {
	w := &writer{incident: in, ids: map[string]string{}}
	w.brief.BlindSpots = slices.Concat(in.data.BlindSpots, in.blindSpots())
	trust := fullTrust - doubtPerBlindSpot*float64(min(len(in.data.BlindSpots), 4))
	unmoved, ok := w.unmoved()
	if ok {
		unmoved.Confidence = rounded(unmoved.Confidence * trust * in.unexplained)
		w.brief.Hypotheses = append(w.brief.Hypotheses, unmoved)
	}
	for i, s := range in.suspects[:min(len(in.suspects), brief.MaxHypotheses-len(w.brief.Hypotheses))] {
		// Two rivals are always named, so that a reader sees what else was weighed.
		if i >= 3 && s.probability < 0.005 {
			break
		}
		h := w.hypothesis(s, i == 0 || s.probability >= 0.1)
		h.Confidence = rounded(trust * s.probability)
		w.brief.Hypotheses = append(w.brief.Hypotheses, h)
	}
	affected := in.affected()
	for _, s := range affected {
		w.brief.BlastRadius = append(w.brief.BlastRadius, s.name)
	}
	if len(in.suspects) > 0 && in.unexplained < 0.5 {
		w.brief.Onset = moment(in.onset)
	}
	w.timeline(affected)
	w.neighbourhood(affected)
	b := brief.Rewrite(w.brief)
	if ok && b.Verdict == brief.Inconclusive && unmoved.Cause == brief.Unknown {
		// A weak lead would say less than why there is no better one.
		b.Summary = "Inconclusive: " + unmoved.Statement
	}
	return b
}

// rounded rounds down, so that the sum stays within 1.
func rounded(p float64) float64 { return math.Floor(p*1000+1e-6) / 1000 }

func (w *writer) cite(e brief.Evidence, origin telemetry.Origin) string {
	if id, ok := w.ids[e.Text]; ok {
		return id
	}
	e.ID, e.From, e.To = fmt.Sprintf("E%d", len(w.brief.Evidence)+1), moment(w.from), moment(w.to)
	e.Query, e.Link = cmp.Or(origin.Query, "telemetry of "+e.Service), origin.Link
	w.ids[e.Text], w.brief.Evidence = e.ID, append(w.brief.Evidence, e)
	return e.ID
}

func (w *writer) citeFinding(f *finding) string {
	return w.cite(brief.Evidence{Text: f.text(), Service: f.subject.name, Symptom: symptoms[f.kind], Chart: f.chart()}, f.origin)
}

func (w *writer) citeSteady(f *finding) string {
	return w.cite(brief.Evidence{Text: f.steadyText(), Service: f.subject.name, Chart: f.chart()}, f.origin)
}

func (w *writer) citeChange(c telemetry.Change) string {
	text := fmt.Sprintf("%s had %s at %s, %s", c.Service, changeText(c), clock(c.Time.UnixMilli()), w.timing(c))
	return w.cite(brief.Evidence{Text: text, Service: c.Service, Symptom: "recent " + string(c.Kind)}, c.Origin)
}

// timing places a change beside the onset, which is known only to within a step.
func (in *incident) timing(c telemetry.Change) string {
	switch gap := in.onset - c.Time.UnixMilli(); {
	case gap >= second:
		return lapse(gap) + " before the onset"
	case gap < -in.slack():
		return lapse(-gap) + " after the onset"
	}
	return "right at the onset"
}

// hypothesis argues for a suspect: in full, or with its one best finding.
func (w *writer) hypothesis(s *service, full bool) brief.Hypothesis {
	cause, why := w.cause(s)
	h := brief.Hypothesis{Service: s.name, Cause: cause, Statement: w.statement(s, cause)}
	change, fit := w.lastChange(s)
	if fit > 0 && cause == changeCause(change) && why == nil {
		h.Supporting = append(h.Supporting, w.citeChange(change))
	}
	most := 1
	if full {
		most = 5
	}
	for _, f := range s.telling(why, most) {
		h.Supporting = append(h.Supporting, w.citeFinding(f))
	}
	if full {
		h.Supporting = append(h.Supporting, w.consequences(s)...)
	}
	h.Contradicting = w.objections(s, cause, full)
	return h
}

// telling picks the findings to show: the one that names the cause, then the best of each kind.
func (s *service) telling(why *finding, most int) []*finding {
	var shown []*finding
	if why != nil {
		shown = append(shown, why)
	}
	for _, f := range s.findings {
		// A metric says latency and errors in the reader's own terms, so it stands in for spans.
		if i := slices.IndexFunc(s.findings, func(m *finding) bool {
			return m.kind == f.kind && !m.unit.spans && m.weight >= 0.7*f.weight
		}); i >= 0 {
			f = s.findings[i]
		}
		repeats := slices.ContainsFunc(shown, func(o *finding) bool { return o.kind == f.kind })
		if len(shown) == 0 || len(shown) < most && f.weight >= notable && !repeats {
			shown = append(shown, f)
		}
	}
	return shown
}

// consequences cites how the fault reaches the services that depend on the suspect.
func (w *writer) consequences(s *service) []string {
	var ids []string
	for _, victim := range slices.Concat(s.starves, s.upstream) {
		if f := victim.best(latency, failures, selfTime); f != nil && f.weight >= felt && len(ids) < max(1, min(len(s.starves), 2)) {
			ids = append(ids, w.citeFinding(f))
		}
	}
	return ids
}

// objections cites what speaks against a suspect, or against its kind of cause.
func (w *writer) objections(s *service, cause brief.Cause, full bool) []string {
	var ids []string
	if s.explained >= 0.5 && s.blames != nil {
		ids = append(ids, w.citeFinding(s.blames.telling(nil, 1)[0]))
	}
	if !full {
		return ids
	}
	if f := s.steady[latency]; f != nil && s.symptom() < notable {
		ids = append(ids, w.citeSteady(f))
	}
	if f := s.steady[failures]; f != nil && s.has(failures) < notable && (cause == brief.Errors || s.has(rejected) >= notable) {
		ids = append(ids, w.citeSteady(f))
	}
	if change, fit := w.lastChange(s); fit >= 0.1 && cause != changeCause(change) {
		ids = append(ids, w.citeChange(change))
	}
	for _, rival := range w.suspects[:min(len(w.suspects), 3)] {
		if rival != s && rival.probability >= 0.1 {
			if change, fit := w.lastChange(rival); fit >= 0.5 {
				ids = append(ids, w.citeChange(change))
			} else {
				ids = append(ids, w.citeFinding(rival.telling(nil, 1)[0]))
			}
		}
	}
	return ids
}

func (w *writer) statement(s *service, cause brief.Cause) string {
	text := fmt.Sprintf(statements[cause], s.name)
	if change, fit := w.lastChange(s); fit >= 0.1 && cause == changeCause(change) {
		text = fmt.Sprintf("%s broke %s after %s", s.name, lapse(max(w.onset-change.Time.UnixMilli(), 0)), changeText(change))
		if w.onset-change.Time.UnixMilli() < second {
			text = fmt.Sprintf("%s broke with %s", s.name, changeText(change))
		}
	}
	var hurt []string
	for _, u := range slices.Concat(s.starves, s.upstream) {
		if u.symptom() >= felt && !slices.Contains(hurt, u.name) {
			hurt = append(hurt, u.name)
		}
	}
	switch minor := s != w.suspects[0] && s.probability < 0.05; {
	case minor && s.explained >= 0.5 && s.blames != nil:
		return fmt.Sprintf("%s is affected, most likely through %s.", s.name, s.blames.name)
	case minor:
		return fmt.Sprintf("%s shows a sign (%s), but little points to it as the origin.", s.name, symptoms[s.findings[0].kind])
	case s.explained >= 0.5 && s.blames != nil:
		return fmt.Sprintf("%s, though it may only be passing on the trouble of %s.", text, s.blames.name)
	case len(hurt) > 0 && cause != brief.Unknown:
		return fmt.Sprintf("%s, which hurts %s.", text, list(hurt))
	}
	return text + "."
}
