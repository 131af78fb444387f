package diagnose

import (
	"maps"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/telemetry"
)

// service is a node of the dependency graph, with what was found about it.
type service struct {
	name             string
	callers, callees []*service
	host             string
	// alerts is true when an alert names it.
	alerts bool
	// reports is true when there is telemetry from the service itself, not only from its callers.
	reports bool
	// steady holds, by kind, a metric that was measured and did not rise.
	steady   map[kind]*finding
	findings []*finding
	// strongest holds the strength of the best finding of each kind.
	strongest [kinds]float64
	// latencies holds its latency metrics by name, whether or not they rose.
	latencies map[string]*finding
	// volume is its request rate, where that is measured.
	volume  *finding
	changes []telemetry.Change

	// upstream are the services that depend on this one, directly or not.
	upstream []*service
	// blames is the dependency that best explains the symptoms, and explained how well, from 0 to 1.
	blames    *service
	explained float64
	// below is the strength of the worst fault among its dependencies.
	below float64
	// starves are the services on the same host that this one slows down.
	starves []*service

	features    features
	probability float64
}

// graph holds the services by name.
type graph map[string]*service

func (g graph) service(name string) *service {
	s := g[name]
	if s == nil {
		s = &service{name: name, steady: map[kind]*finding{}, latencies: map[string]*finding{}}
		g[name] = s
	}
	return s
}

func newGraph(data *telemetry.Data) graph {
	g, linked := graph{}, map[telemetry.Edge]bool{}
	for _, e := range slices.Concat(data.Edges, telemetry.EdgesOf(data.Operations)) {
		linked[e] = true
	}
	for _, s := range data.Series {
		g.service(s.Service).reports = true
		if s.Peer != "" {
			linked[telemetry.Edge{Caller: s.Service, Callee: s.Peer}] = true
		}
	}
	for _, op := range data.Operations {
		g.service(op.Service).reports = true
	}
	for _, p := range data.Logs {
		g.service(p.Service).reports = true
	}
	for e := range linked {
		if e.Caller != e.Callee {
			caller, callee := g.service(e.Caller), g.service(e.Callee)
			caller.callees, callee.callers = append(caller.callees, callee), append(callee.callers, caller)
		}
	}
	for _, s := range g {
		slices.SortFunc(s.callers, byName)
		slices.SortFunc(s.callees, byName)
	}
	return g
}

func byName(a, b *service) int { return strings.Compare(a.name, b.name) }

func (g graph) sorted() []*service { return slices.SortedFunc(maps.Values(g), byName) }

// walk returns the services reached from s, nearest first, without s itself.
func walk(s *service, next func(*service) []*service) []*service {
	seen := map[*service]bool{s: true}
	queue := []*service{s}
	for i := 0; i < len(queue); i++ {
		for _, n := range next(queue[i]) {
			if !seen[n] {
				seen[n] = true
				queue = append(queue, n)
			}
		}
	}
	return queue[1:]
}

// has returns the strength of the best finding of any of the kinds.
func (s *service) has(of ...kind) float64 {
	best := 0.0
	for _, k := range of {
		best = max(best, s.strongest[k])
	}
	return best
}

// best returns the strongest finding of any of the kinds, or nil. Findings are kept strongest first.
func (s *service) best(of ...kind) *finding {
	for _, f := range s.findings {
		if slices.Contains(of, f.kind) {
			return f
		}
	}
	return nil
}

// measures reports whether the service has a metric of a kind, or had until it went silent.
func (s *service) measures(k kind) bool {
	return s.steady[k] != nil || s.has(k, silence, up, stopped) > 0
}

// symptom is how sick the service looks to those that call it.
func (s *service) symptom() float64 {
	return s.has(latency, failures, up, silence, stopped, unanswered, rejected, ownErrors)
}
