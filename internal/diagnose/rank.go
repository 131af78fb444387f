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
	// fReach is the share of all symptoms that lie in it or in what depends on it.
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
var fitted = features{1, 2.5, 3.5, 2.5, 2.5, 1, 2, 3.5, 3, 5}

func (f features) dot(weights features) float64 {
	sum := 0.0
	for i, v := range f {
		sum += v * weights[i]
	}
	return sum
}

// describeSuspects computes the features of every service that has a finding.
func (in *incident) describeSuspects() {
	for _, s := range in.services {
		if len(s.findings) > 0 {
			in.suspects = append(in.suspects, s)
			s.upstream = walk(s, func(s *service) []*service { return s.callers })
			s.lookDownstream()
		}
	}
	transits := in.transits()
	for _, s := range in.suspects {
		in.describe(s, transits[s])
	}
	in.blameNeighbours()
	total := 0.0
	for _, s := range in.suspects {
		total += s.harm()
	}
	for _, s := range in.suspects {
		own := min(1, slices.Max(s.features[:fReach])+s.features[fDown])
		s.features[fReach] = own * s.reach() / (total + knob("reach0", 0.3))
	}
	in.suspects = slices.DeleteFunc(in.suspects, func(s *service) bool { return s.features == features{} })
}

// harm counts a clear symptom for much more than several faint ones.
func (s *service) harm() float64 { return s.symptom() * s.symptom() }

func (s *service) reach() float64 {
	reached := map[*service]bool{}
	sum := 0.0
	for _, from := range append([]*service{s}, s.starves...) {
		for _, u := range append([]*service{from}, from.upstream...) {
			if !reached[u] {
				reached[u] = true
				sum += u.harm()
			}
		}
	}
	return sum
}

// lookDownstream asks whether a dependency is as sick as the service. A fault is diluted on its way
// up, so a true cause is at least about as strong as its effect.
func (s *service) lookDownstream() {
	own := max(s.has(latency, failures, rejected), notable)
	// A dependency with no measurements of its own hides what lies behind it, so look through it.
	reached := walk(s, func(n *service) []*service {
		if n == s || n.symptom() >= notable || n.steady[latency] == nil {
			return n.callees
		}
		return nil
	})
	for _, d := range reached {
		if share := math.Pow(min(1, max(d.symptom(), d.has(transit))/own), knob("explPow", 2)); share > s.explained {
			s.blames, s.explained = d, share
		}
	}
}

func (in *incident) describe(s *service, delayed float64) {
	own, f := 1-s.explained, &s.features
	f[fSymptom] = max(s.slowness(), s.has(failures, rejected))
	f[fOrigin] = f[fSymptom] * own
	// Connections and threads pile up in any service that waits for a slow dependency.
	resources := []float64{
		s.has(cpu), s.has(throttling) * knob("thr", 0.7), s.has(memory), s.has(disk), s.has(packetLoss) * knob("loss", 0.7),
		max(s.has(pool), s.has(sockets)) * own, s.has(other, inFlight, garbage) * own * 0.3,
	}
	slices.Sort(resources)
	f[fResource] = resources[len(resources)-1] + knob("res2", 0.3)*resources[len(resources)-2]
	f[fInside] = max(s.has(selfTime)*(1-knob("selfExpl", 0.5)*s.explained), s.has(ownErrors), delayed)
	f[fBehaviour] = max(s.has(lostLog), s.has(lostCalls)*knob("lostCalls", 0.5)) * own
	f[fErrorLog] = s.has(errorLog) * own
	f[fDown] = max(s.has(up, stopped, silence, noData), s.has(restarts), s.has(unanswered))
	if _, fit := in.lastChange(s); fit > 0 {
		f[fChange] = fit * min(1, max(f[fOrigin], f[fResource], f[fInside], f[fBehaviour], f[fErrorLog], f[fDown]))
	}
}

// slowness blends the largest rise in latency with the typical one. At the origin every request is
// slow, while a caller's tail moves before its median does.
func (s *service) slowness() float64 {
	sum := 0.0
	for _, f := range s.findings {
		if f.kind == latency && !f.unit.spans {
			sum += f.weight
		}
	}
	if s.latencies == 0 {
		return s.has(latency)
	}
	b := knob("blend", 0.5)
	return (1-b)*s.has(latency) + b*sum/float64(s.latencies)
}

// transits blames time lost between two services on the end that all the slow calls share: a bad
// network around one service slows every call to it and from it.
func (in *incident) transits() map[*service]float64 {
	type link struct{ caller, callee *service }
	slow := map[link]float64{}
	var order []link
	for _, s := range in.suspects {
		for _, f := range s.findings {
			if l := (link{f.observer, s}); f.kind == transit && slow[l] == 0 {
				slow[l], order = f.weight, append(order, l)
			}
		}
	}
	total, touched, strongest := 0.0, map[*service]float64{}, map[*service]float64{}
	for _, l := range order {
		mass := slow[l] * slow[l]
		total += mass
		touched[l.caller] += mass
		touched[l.callee] += mass
		strongest[l.callee] = max(strongest[l.callee], slow[l])
		if len(l.caller.callers) == 0 && len(l.caller.callees) > 1 {
			// Nothing measures the calls to an entry point, so its slow calls outward must speak for it.
			strongest[l.caller] += slow[l] / float64(len(l.caller.callees))
		}
	}
	for s := range strongest {
		strongest[s] *= touched[s] / total
	}
	return strongest
}

// blameNeighbours moves the blame for slow services to one on their host that takes its CPU or disk.
func (in *incident) blameNeighbours() {
	const greedy = 0.6
	for _, hog := range in.suspects {
		if hog.host == "" || hog.has(cpu, disk) < greedy {
			continue
		}
		waits := false
		for _, s := range in.suspects {
			if s != hog && s.host == hog.host && s.has(cpu, disk, memory) < greedy && max(s.has(selfTime, cpuWait), s.features[fOrigin]) >= greedy {
				hog.starves, waits = append(hog.starves, s), waits || s.has(cpuWait) >= greedy
			}
		}
		// One slow neighbour may be chance, unless it is seen waiting for the CPU.
		if len(hog.starves) < 2 && !waits {
			hog.starves = nil
		}
		for _, s := range hog.starves {
			for _, i := range []int{fSymptom, fOrigin, fInside} {
				hog.features[i] = max(hog.features[i], s.features[i])
				s.features[i] /= 2
			}
		}
	}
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
