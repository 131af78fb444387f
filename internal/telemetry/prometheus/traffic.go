package prometheus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/telemetry"
)

// A flow is the requests that a service serves, or those that it sends to peer. Only checks split
// one by operation.
type flow struct{ service, peer, operation string }

// A reading is what one family says of one flow.
type reading struct {
	family *family
	curves [figures]curve
	query  func(figure) string
}

// traffic gathers readings, and settles those that describe the same requests.
type traffic struct {
	*view
	readings map[flow][]*reading
	// declared are the edges from the operator's own query.
	declared []telemetry.Edge
}

func newTraffic(v *view) *traffic { return &traffic{view: v, readings: map[flow][]*reading{}} }

func (t *traffic) record(fl flow, f *family, fig figure, values curve, query func(figure) string) {
	i := slices.IndexFunc(t.readings[fl], func(r *reading) bool { return r.family == f })
	if i < 0 {
		i = len(t.readings[fl])
		t.readings[fl] = append(t.readings[fl], &reading{family: f, query: query})
	}
	r := t.readings[fl][i]
	r.curves[fig] = r.curves[fig].merge(values, fig.combine)
}

// combine joins two measurements of different requests. Quantiles cannot be added, so the worse stands.
func (fig figure) combine(a, b float64) float64 {
	if fig == requests || fig == failures {
		return add(a, b)
	}
	return higher(a, b)
}

func (t *traffic) flows() []flow {
	return slices.SortedFunc(maps.Keys(t.readings), func(a, b flow) int {
		return cmp.Or(cmp.Compare(a.service, b.service), cmp.Compare(a.peer, b.peer), cmp.Compare(a.operation, b.operation))
	})
}

// settle returns a flow's figures with each request counted once. It is nil when no reading counts requests.
func (t *traffic) settle(fl flow) *reading {
	readings := bestTier(t.readings[fl])
	if len(readings) == 0 {
		return nil
	}
	slices.SortFunc(readings, func(a, b *reading) int {
		return slices.Index(t.families, a.family) - slices.Index(t.families, b.family)
	})
	settled := &reading{query: sideBySide(readings)}
	for fig := range figures {
		settled.curves[fig] = gaps(t.grid.size)
	}
	for i := range t.grid.size {
		// Choosing at each time follows a service through the deploy that changes its convention.
		var counted []string
		for _, r := range readings {
			if r.curves[requests].has(i) && !slices.Contains(counted, r.family.protocol) {
				settled.include(r, i)
				if r.curves[requests][i] > 0 {
					counted = append(counted, r.family.protocol)
				}
			}
		}
		if total := settled.curves[requests][i]; total > 0 {
			settled.curves[errorRatio][i] = min(settled.curves[failures][i]/total, 1)
		}
	}
	return settled
}

// sideBySide writes the query that draws a line for each reading.
func sideBySide(readings []*reading) func(figure) string {
	if len(readings) == 1 {
		return readings[0].query
	}
	return func(fig figure) string {
		lines := make([]string, len(readings))
		for i, r := range readings {
			lines[i] = fmt.Sprintf(`label_replace(%s, "from", %q, "", "")`, r.query(fig), r.family.histogram)
		}
		return strings.Join(lines, " or ")
	}
}

func (r *reading) include(other *reading, i int) {
	for _, fig := range []figure{requests, failures, p50, p99} {
		value := other.curves[fig].at(i)
		if fig == failures {
			// A counter of failures does not exist until the first one.
			value = add(0, higher(value, other.curves[errorRatio].at(i)*other.curves[requests][i]))
		}
		r.curves[fig][i] = fig.combine(r.curves[fig][i], value)
	}
}

// bestTier keeps the readings of the first tier that saw requests, or else of the first that has data.
func bestTier(readings []*reading) []*reading {
	readings = slices.DeleteFunc(slices.Clone(readings), func(r *reading) bool { return r.curves[requests] == nil })
	candidates := slices.DeleteFunc(slices.Clone(readings), func(r *reading) bool { return r.curves[requests].total() == 0 })
	if len(candidates) == 0 {
		candidates = readings
	}
	best := serviceGraph
	for _, r := range candidates {
		best = min(best, r.family.tier)
	}
	return slices.DeleteFunc(readings, func(r *reading) bool { return r.family.tier != best })
}

var canonicalNames = [figures]string{
	requests: telemetry.RequestRate, errorRatio: telemetry.ErrorRatio, p50: telemetry.LatencyP50, p99: telemetry.LatencyP99,
}

// report adds the series and the edges to data.
func (t *traffic) report(data *telemetry.Data) {
	for _, fl := range t.flows() {
		settled := t.settle(fl)
		if settled == nil {
			continue
		}
		for fig, name := range canonicalNames {
			if name == "" {
				continue
			}
			if fl.operation != "" {
				name += " of " + fl.operation
			}
			t.appendSeries(data, telemetry.Series{Service: fl.service, Metric: name, Peer: fl.peer}, settled.curves[fig], settled.query(figure(fig)))
		}
	}
	data.Edges = t.edges()
}

func (t *traffic) edges() []telemetry.Edge {
	edges := slices.Clone(t.declared)
	for fl, readings := range t.readings {
		if fl.peer != "" && slices.ContainsFunc(readings, func(r *reading) bool { return r.curves[requests].total() > 0 }) {
			edges = append(edges, telemetry.Edge{Caller: fl.service, Callee: fl.peer})
		}
	}
	slices.SortFunc(edges, func(a, b telemetry.Edge) int {
		return cmp.Or(cmp.Compare(a.Caller, b.Caller), cmp.Compare(a.Callee, b.Callee))
	})
	return slices.Compact(edges)
}
