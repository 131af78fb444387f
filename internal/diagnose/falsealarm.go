package diagnose

import (
	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
)

// falseAlarm argues that nothing is wrong. Finding nothing is not enough for that: every alert must
// be answered by measurements.
func (w *writer) falseAlarm() (brief.Hypothesis, bool) {
	const mostCited = 6
	var proofs []*finding
	for _, a := range w.alerts {
		proof := w.proofOfHealth(a)
		if proof == nil {
			return brief.Hypothesis{}, false
		}
		proofs = append(proofs, proof...)
	}
	if len(proofs) == 0 || w.unexplained < 0.5 {
		return brief.Hypothesis{}, false
	}
	name := proofs[0].subject.name
	h := brief.Hypothesis{
		Service: name, Cause: brief.BadThreshold,
		Statement: name + " behaves as it did before the alert, so the alert's threshold lies within its usual range.",
	}
	w.brief.BlindSpots = append(w.brief.BlindSpots, "The data begin at "+clock(w.from)+", so a fault older than that would look like usual behaviour. Compare with the day before.")
	for _, f := range proofs[:min(len(proofs), mostCited)] {
		h.Supporting = append(h.Supporting, w.citeSteady(f))
	}
	return h, true
}

// proofOfHealth returns what an alert watches, the errors and the traffic of its service, if all
// were measured from well before the alert up to it, and requests flow with few failing.
func (in *incident) proofOfHealth(a alert.Alert) []*finding {
	const fewErrors, leastHistory, mostDrift = 0.02, 10 * minute, 0.25
	s, k := in.graph[a.Service], in.vocabulary.kindOf(a.Name)
	if k == other {
		k = in.vocabulary.kindOf(a.Summary)
	}
	if k == successes {
		k = failures
	}
	if s == nil || a.NoData || k != latency && k != failures || s.symptom() >= notable {
		return nil
	}
	watched, errs, requests := s.steady[k], s.steady[failures], s.steady[traffic]
	switch {
	case watched == nil || errs == nil || requests == nil:
		return nil
	case k == latency && watched.effect > mostDrift:
		return nil
	case requests.after == 0 || requests.after < requests.before/2:
		return nil
	case errs.unit.symbol != "ratio" || errs.share() > fewErrors:
		return nil
	}
	if times, _ := watched.plot(); in.alerted-times[0] < leastHistory || times[len(times)-1] < in.alerted-max(2*in.step, minute) {
		return nil
	}
	return []*finding{watched, errs, requests}
}

// share is the level of a finding on errors, from 0 to 1.
func (f *finding) share() float64 {
	if f.unit.fallsFrom > 0 {
		return f.after
	}
	return f.after * f.unit.factor
}
