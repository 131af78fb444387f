package incident

import "github.com/agent99/agent99/internal/telemetry"

// Graph is who calls whom. The zero Graph knows no service.
type Graph struct {
	callees, callers map[string][]string
}

// NewGraph indexes edges.
func NewGraph(edges []telemetry.Edge) Graph {
	g := Graph{callees: map[string][]string{}, callers: map[string][]string{}}
	for _, e := range edges {
		if e.Caller != e.Callee {
			g.callees[e.Caller] = append(g.callees[e.Caller], e.Callee)
			g.callers[e.Callee] = append(g.callers[e.Callee], e.Caller)
		}
	}
	return g
}

func (g Graph) knows(service string) bool {
	return len(g.callees[service]) > 0 || len(g.callers[service]) > 0
}

// tie is how another service is connected to one.
type tie struct {
	service string
	kind    tieKind
	// shared is the common dependency of a sibling.
	shared string
}

type tieKind int

const (
	dependency tieKind = iota // the other service is called, directly or not
	dependant                 // the other service calls, directly or not
	sibling                   // both call the same service directly
)

// ties lists the services that one fault could hit together with service, nearest first. Two services
// that only share a caller are not tied: in most systems a gateway calls everything.
func (g Graph) ties(service string) []tie {
	seen := map[string]bool{service: true}
	var ties []tie
	add := func(t tie) {
		if !seen[t.service] {
			seen[t.service] = true
			ties = append(ties, t)
		}
	}
	for _, other := range reach(g.callees, service) {
		add(tie{service: other, kind: dependency})
	}
	for _, other := range reach(g.callers, service) {
		add(tie{service: other, kind: dependant})
	}
	for _, shared := range g.callees[service] {
		for _, other := range g.callers[shared] {
			add(tie{service: other, kind: sibling, shared: shared})
		}
	}
	return ties
}

// reach walks edges from start, breadth first.
func reach(edges map[string][]string, start string) []string {
	seen := map[string]bool{start: true}
	queue := []string{start}
	for i := 0; i < len(queue); i++ {
		for _, next := range edges[queue[i]] {
			if !seen[next] {
				seen[next] = true
				queue = append(queue, next)
			}
		}
	}
	return queue[1:]
}
