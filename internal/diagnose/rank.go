package diagnose

import (
	"cmp"
	"math"
	"slices"
)

// The features of a suspect. Each is a strength, from 0 to about 2.
const (
	// fSymptom is how slow or failing it is, and fOrigin the part that no dependency explains.
	fSymptom = iota
	fOrigin
	// fResource is the rise in its own CPU, memory, disk or connections.
	fResource
	// fInside is time or errors that spans place in it, or on the way to it.
	fInside
	// fBehaviour is calls or log lines that its requests no longer get to.
	fBehaviour
	fErrorLog
	// fReach is the share of all symptoms that lie in what depends on it.
	fReach
	// fDown is that it is stopped, silent or unreachable, and fChange that it was just changed.
	fDown
	fChange
	// fNone belongs to the explanation that no suspect is the origin.
	fNone
	featureCount
)

type features [featureCount]float64

// fitted are the weights of a conditional logit, as TestFit prints them. The labelled cases hold no
// outage and no change, so those two weights are set by judgement.
var fitted = features{1.2, 2.8, 2.9, 3.4, 2.5, 1.5, 3.5, 3.5, 3, 3.2}

func (f features) dot(weights features) float64 {
	sum := 0.0
	for i, v := range f {
		sum += v * weights[i]
	}
	return sum
}

// rank turns features into probabilities.
func (in *incident) rank(weights features) {
	top := weights[fNone]
	for _, s := range in.suspects {
		top = max(top, s.features.dot(weights))
	}
	in.unexplained = math.Exp(weights[fNone] - top)
	total := in.unexplained
	for _, s := range in.suspects {
		s.probability = math.Exp(s.features.dot(weights) - top)
		total += s.probability
	}
	in.unexplained /= total
	for _, s := range in.suspects {
		s.probability /= total
	}
	in.shareContested()
	slices.SortStableFunc(in.suspects, func(a, b *service) int {
		return cmp.Or(cmp.Compare(b.probability, a.probability), cmp.Compare(len(b.upstream), len(a.upstream)),
			cmp.Compare(b.findings[0].after, a.findings[0].after))
	})
}

// shareContested evens out a caller and a callee when the calls between them fail, the callee sees
// no fault in itself, and both were just changed. Telemetry cannot say which broke the contract.
func (in *incident) shareContested() {
	for _, callee := range in.suspects {
		if caller := in.contestant(callee); caller != nil {
			both := caller.probability + callee.probability
			caller.probability, callee.probability = 0.48*both, 0.52*both
		}
	}
}

func (in *incident) contestant(callee *service) *service {
	f := callee.best(rejected)
	if f == nil || f.weight < 2*notable || callee.has(ownErrors, selfTime) > f.weight/2 || !slices.Contains(in.suspects, f.observer) {
		return nil
	}
	_, callerFit := in.lastChange(f.observer)
	if _, calleeFit := in.lastChange(callee); min(callerFit, calleeFit) < 0.5 {
		return nil
	}
	return f.observer
}
