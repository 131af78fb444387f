package diagnose

import (
	"cmp"
	"math"
	"slices"
)

// describeSuspects computes the features of every service that has a finding.
func (in *incident) describeSuspects() {
	for _, s := range in.services {
		if len(s.findings) > 0 {
			in.suspects = append(in.suspects, s)
			s.upstream = walk(s, func(s *service) []*service { return s.callers })
			s.lookDownstream()
		}
	}
	if !in.linked() {
		in.lookAround()
	}
	transits := in.transits()
	for _, s := range in.suspects {
		in.describe(s, transits[s])
	}
	in.blameNeighbours()
	in.describeReach()
	in.suspects = slices.DeleteFunc(in.suspects, func(s *service) bool { return s.features == features{} })
}

func (in *incident) describeReach() {
	total, linked, borneOut := 0.0, in.linked(), slices.ContainsFunc(in.suspects, (*service).alerting)
	for _, s := range in.suspects {
		total += s.harm()
	}
	for _, s := range in.suspects {
		own := min(1, slices.Max(s.features[:fReach])+s.features[fDown])
		s.features[fReach] = own * s.reach() / (total + notable)
		s.features[fClear] = min(1, (slices.Max(s.features[fOrigin:fReach])+s.features[fDown])/(1.5*notable))
		if !linked && borneOut || slices.ContainsFunc(slices.Concat(s.upstream, s.starves, []*service{s}), (*service).alerting) {
			s.features[fAlert] = s.features[fClear]
		}
		if linked && len(s.callers)+len(s.callees)+len(s.latencies) == 0 && s.host == "" {
			// It looks like a host: no part of the graph, yet any of the sick services may run on it.
			s.features[fReach] = min(1, s.has(cpu, memory, disk, packetLoss)) * 0.5 * total / (total + 2)
		}
	}
}

// alerting reports whether the service alerts, and the data bear the alert out.
func (s *service) alerting() bool { return s.alerts && s.symptom() >= notable/2 }

// harm counts a clear symptom for much more than several faint ones.
func (s *service) harm() float64 { return s.symptom() * s.symptom() }

// reach is the harm in the other services that a fault here would touch.
func (s *service) reach() float64 {
	reached := map[*service]bool{s: true}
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
		sick := max(d.has(failures, up, silence, stopped, unanswered, rejected, ownErrors, transit), d.has(latency)*s.delayFrom(d))
		if s.has(failures) > s.has(latency) {
			sick = max(sick, glaring*d.has(lostLog, lostCalls))
		}
		s.below = max(s.below, sick)
		if share := math.Pow(min(1, sick/own), 2); share > s.explained {
			s.blames, s.explained = d, share
		}
	}
}

func (in *incident) linked() bool {
	return slices.ContainsFunc(in.services, func(s *service) bool { return len(s.callees) > 0 })
}

// lookAround stands in for the graph when there is none: any service that is worse off, or short
// of a resource, may be a dependency.
func (in *incident) lookAround() {
	// It stays below a half, since no dependency can be named.
	const unlinkedDoubt = 0.45
	trouble := func(s *service) float64 {
		return max(s.slowness(), s.has(cpu, memory, disk, up, stopped, silence)*1.2)
	}
	worst := slices.SortedStableFunc(slices.Values(in.suspects), func(a, b *service) int { return cmp.Compare(trouble(b), trouble(a)) })
	if len(worst) < 2 {
		return
	}
	for _, s := range worst {
		if s.below = trouble(worst[0]); s == worst[0] {
			s.below = trouble(worst[1])
		}
		s.explained = unlinkedDoubt * math.Pow(min(1, s.below/max(s.symptom(), trouble(s), notable)), 2)
	}
}

// delayFrom is how far the time that a dependency added accounts for the time that s added, by the
// metrics that both have. A few milliseconds, however large a ratio, do not explain seconds.
func (s *service) delayFrom(d *service) float64 {
	const callsPerRequest = 2
	sum, shared := 0.0, 0.0
	for _, f := range s.findings {
		if f.kind != latency || f.unit.spans || f.weight < notable {
			continue
		}
		if theirs := d.latencies[f.name]; theirs != nil {
			sum, shared = sum+min(1, max(0, theirs.after-theirs.before)/(f.after-f.before)*callsPerRequest), shared+1
		}
	}
	if shared == 0 {
		return 1
	}
	return sum / shared
}

func (in *incident) describe(s *service, delayed float64) {
	own, f := 1-s.explained, &s.features
	// Only a clear fault below explains what a service logs.
	ownLogs := 1 - math.Pow(min(1, s.below/glaring), 2)
	f[fSymptom] = max(s.slowness(), s.has(failures, rejected)*0.8)
	f[fOrigin] = f[fSymptom] * own
	// Connections and threads pile up in any service that waits for a slow dependency.
	resources := []float64{
		s.has(cpu), s.has(throttling) * 0.6, s.has(memory), s.diskStrain(), s.has(packetLoss) * 0.5,
		max(s.has(pool), s.has(sockets)) * own, s.has(other, inFlight, garbage) * own * 0.3,
	}
	slices.Sort(resources)
	f[fResource] = resources[len(resources)-1] + 0.3*resources[len(resources)-2]
	f[fInside] = max(s.has(selfTime)*(1-0.5*s.explained), s.has(ownErrors)*(1-s.bereft()), delayed)
	f[fBehaviour] = s.has(lostLog, lostCalls) * ownLogs
	f[fErrorLog] = s.has(errorLog) * ownLogs
	f[fDown] = s.has(up, stopped, silence, noData, restarts, unanswered)
	if _, fit := in.lastChange(s); fit > 0 {
		f[fChange] = fit * min(1, max(f[fOrigin], f[fResource], f[fInside], f[fBehaviour], f[fErrorLog], f[fDown]))
	}
}

// diskStrain discounts disk activity that costs the service nothing else, as a flush or a backup does.
func (s *service) diskStrain() float64 {
	const routine = 0.6
	cost := min(1, max(s.symptom(), s.has(cpu, memory, selfTime, errorLog))/notable)
	return s.has(disk) * (routine + (1-routine)*cost)
}

// bereft is how surely a direct dependency is down. It then records no span, so its failures seem to begin here.
func (s *service) bereft() float64 {
	down := 0.0
	for _, d := range s.callees {
		down = max(down, d.has(up, stopped, silence))
	}
	return math.Pow(min(1, down/glaring), 2)
}

// slowness is the mean rise of its latency metrics. At the origin every request is slow, while
// elsewhere the tail moves and the median does not.
func (s *service) slowness() float64 {
	if len(s.latencies) == 0 {
		return s.has(latency)
	}
	sum := 0.0
	for _, f := range s.findings {
		if s.latencies[f.name] == f {
			sum += f.weight
		}
	}
	return sum / float64(len(s.latencies))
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
			if s != hog && s.host == hog.host && s.has(cpu, disk, memory) < greedy && s.has(traffic) < notable && max(s.has(selfTime, cpuWait), s.features[fOrigin]) >= greedy {
				hog.starves, waits = append(hog.starves, s), waits || s.has(cpuWait) >= greedy
			}
		}
		// One slow neighbour may be chance, and so may a service that is only busier, unless a
		// neighbour is seen waiting for the CPU.
		if (len(hog.starves) < 2 || hog.has(traffic) >= notable) && !waits {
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
