package diagnose

import (
	"cmp"
	"math"
	"slices"

	"github.com/agent99/agent99/internal/brief"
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
	// fClear is that anything of its own stands out at all, and fAlert that it explains an alert.
	fClear
	fAlert
	// fDown is that it is stopped, silent or unreachable, and fChange that it was just changed.
	fDown
	fChange
	// fNone belongs to the explanation that no suspect is the origin.
	fNone
	featureCount
)

type features [featureCount]float64

// fitted are the weights of a conditional logit, as TestRealFit prints them. The labelled cases hold no
// outage and no change, so those two weights are set by judgement.
var fitted = features{
	fSymptom: 1.3, fOrigin: 1.5, fResource: 2.8, fInside: 2.5, fBehaviour: 1.9, fErrorLog: 2,
	fReach: 2.5, fClear: 2, fAlert: 2, fDown: 3.5, fChange: 3, fNone: 4.3,
}

// sharpness spreads the suspects' shares apart. The weights are fitted with false alerts mixed in,
// which leaves them too timid about which suspect it is, once there is a fault at all.
const sharpness = 1.6

func (f features) dot(weights features) float64 {
	sum := 0.0
	for i, v := range f {
		sum += v * weights[i]
	}
	return sum
}

// weigh returns the probability of each suspect, and that it is none of them.
func weigh(suspects []features, weights features) (shares []float64, none float64) {
	top := math.Inf(-1)
	shares = make([]float64, len(suspects))
	for i, f := range suspects {
		shares[i] = f.dot(weights)
		top = max(top, shares[i])
	}
	var some, total float64
	for i, score := range shares {
		shares[i] = math.Exp(sharpness * (score - top))
		some, total = some+math.Exp(score-weights[fNone]), total+shares[i]
	}
	faulty := 1 - 1/(1+some)
	none = 1 - faulty
	for i := range shares {
		shares[i] *= faulty / total
		if excess := shares[i] - mostAlone; excess > 0 && suspects[i].alone() {
			shares[i], none = mostAlone, none+excess
		}
	}
	return shares, none
}

// mostAlone keeps a suspect that is alone short of the verdict likely.
const mostAlone = brief.LikelyAt - 0.005

// alone reports whether one kind of signal is all that speaks for a suspect: it explains no alert
// and no other service's symptoms. Any large system has such an oddity now and then.
func (f features) alone() bool {
	const leastReach = 0.15
	signals := 0
	for _, strength := range []float64{f[fSymptom], f[fResource], f[fInside], max(f[fBehaviour], f[fErrorLog])} {
		if strength >= felt {
			signals++
		}
	}
	return signals < 2 && f[fReach] < leastReach && f[fAlert]+f[fDown]+f[fChange] == 0
}

func (in *incident) suspectFeatures() []features {
	rows := make([]features, len(in.suspects))
	for i, s := range in.suspects {
		rows[i] = s.features
	}
	return rows
}

// rank puts the suspects in order of probability.
func (in *incident) rank() {
	var shares []float64
	shares, in.unexplained = weigh(in.suspectFeatures(), fitted)
	for i, s := range in.suspects {
		s.probability = shares[i]
	}
	in.shareContested()
	slices.SortStableFunc(in.suspects, func(a, b *service) int {
		return cmp.Or(cmp.Compare(b.probability, a.probability), cmp.Compare(len(b.upstream), len(a.upstream)),
			cmp.Compare(b.findings[0].after, a.findings[0].after))
	})
}

// lead is the probability of the first suspect.
func (in *incident) lead() float64 {
	if len(in.suspects) == 0 {
		return 0
	}
	return in.suspects[0].probability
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
