package signoz

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// narrowToBusiest is for an alert that names no environment. It keeps the one that outweighs the
// others, as that one does in a rule which adds them up. The choice does not depend on the focus, so
// an incident's checks and its verification stay where its investigation looked.
func (sc *scope) narrowToBusiest(placements []placement) []placement {
	spans := spansByEnvironment(placements)
	if len(spans) < 2 {
		return placements
	}
	all, ranked := slices.Sorted(maps.Keys(spans)), busiestFirst(spans)
	const unnamed = "the unnamed one"
	all[0] = cmp.Or(all[0], unnamed)
	several := fmt.Sprintf("names no environment and SigNoz holds several (%s)", some(all))
	if spans[ranked[0]] < dominance*spans[ranked[1]] {
		sc.unclear = fmt.Errorf("the alert %s; label the rule with deployment.environment", several)
		return placements
	}
	sc.blindSpots = append(sc.blindSpots, fmt.Sprintf("The alert %s, so only %s was read. Label the rule with deployment.environment.", several, cmp.Or(ranked[0], unnamed)))
	kept := sc.narrow(placements, 0, ranked[0])
	for _, service := range sc.focus {
		runs := func(p placement) bool { return p.service == service }
		if slices.ContainsFunc(placements, runs) && !slices.ContainsFunc(kept, runs) {
			sc.unclear = fmt.Errorf("the alert %s, and %s does not run in the busiest; label the rule with deployment.environment", several, service)
		}
	}
	return kept
}

// spansByEnvironment takes spans that state none to be from the busiest, and leaves them out. Those
// of a service that also states the busiest must be from elsewhere, and count under the empty name.
func spansByEnvironment(placements []placement) map[string]float64 {
	spans := map[string]float64{}
	for _, p := range placements {
		if p.place[0] != "" {
			spans[p.place[0]] += p.spans
		}
	}
	if len(spans) == 0 {
		return nil
	}
	inBusiest := servicesIn(placements, 0, busiestFirst(spans)[0])
	for _, p := range placements {
		if p.place[0] == "" && inBusiest[p.service] {
			spans[""] += p.spans
		}
	}
	return spans
}

func busiestFirst(spans map[string]float64) []string {
	return slices.SortedFunc(maps.Keys(spans), func(a, b string) int { return cmp.Or(cmp.Compare(spans[b], spans[a]), cmp.Compare(a, b)) })
}

// noteSplits looks for services of the focus that still run in several clusters or namespaces. Within
// a stated environment these add up as replicas do. Otherwise they may be the environments.
func (sc *scope) noteSplits(placements []placement) {
	for dim := 1; dim < len(dimensions); dim++ {
		d := dimensions[dim]
		stated, unstated := placesOf(placements, dim, true), placesOf(placements, dim, false)
		for _, service := range sc.focus {
			if places := unstated[service]; places != nil {
				sc.unclear = fmt.Errorf("%s runs in more than one %s (%s) and states no environment; give its spans deployment.environment.name, or the rule the label %s",
					service, d.name, some(places), d.keys[0])
			}
		}
		if i := slices.IndexFunc(sc.focus, func(service string) bool { return stated[service] != nil }); i >= 0 {
			sc.blindSpots = append(sc.blindSpots, fmt.Sprintf("The alert names no %s, so the figures of %s add up %s.", d.name, sc.focus[i], some(stated[sc.focus[i]])))
		}
	}
}

// placesOf returns the values of a dimension for each service that has several, among the
// placements that state an environment or else among those that do not.
func placesOf(placements []placement, dim int, stated bool) map[string][]string {
	places := map[string][]string{}
	for _, p := range placements {
		if p.place[dim] != "" && (p.place[0] != "") == stated {
			places[p.service] = sorted(append(places[p.service], p.place[dim]))
		}
	}
	maps.DeleteFunc(places, func(_ string, values []string) bool { return len(values) < 2 })
	return places
}
