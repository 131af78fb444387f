package signoz

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/telemetry"
)

// Calls is the filter for spans that are a service's calls to its dependencies.
const Calls = "kind_string IN ['Client', 'Producer']"

const maxPeers = 2000

// peerSQL writes what a client or producer span says that it called: a name, or else host:port.
func peerSQL() string {
	const attribute = "attributes_string['%s']"
	return fmt.Sprintf(`if(kind IN (3, 4), arrayFirst(v -> v != '' AND NOT startsWith(v, ':'), [
      %s,
      concat(%s, ':', toString(greatest(attributes_number['server.port'], attributes_number['net.peer.port'], toFloat64(port(toString(http_url)))))),
      attributes_string['rpc.service']]), '')`,
		firstOf(attribute, "service.peer.name", "peer.service", "db.system.name", "db.system", "messaging.system"),
		firstOf("%s", firstOf(attribute, "server.address", "net.peer.name"), "domain(http_url)", "toString(http_host)"))
}

// directory turns what a caller says that it called into the name of a service.
type directory struct {
	// answered holds the service whose spans followed calls to an address, and "" if several did.
	answered map[string]string
	// services is sorted.
	services []string
}

func newDirectory(services []string, operations []row) directory {
	d := directory{answered: map[string]string{}, services: services}
	for _, op := range operations {
		peer, callee := op.labels[4], op.labels[5]
		// A broker is named, not addressed, and is not the consumer whose spans follow.
		if callee == "" || !strings.ContainsAny(peer, ":.") {
			continue
		}
		if known, ok := d.answered[peer]; ok && known != callee {
			callee = ""
		}
		d.answered[peer] = callee
	}
	return d
}

// name returns the service behind peer, or else the peer's own name, as for a database or a third party.
func (d directory) name(peer string) string {
	if service := d.answered[peer]; service != "" {
		return service
	}
	// An IPv6 host has no brackets here, so the port is what follows the last colon.
	if i := strings.LastIndexByte(peer, ':'); i >= 0 {
		peer = peer[:i]
	}
	// Only a name inside the cluster is shortened: api.stripe.com is not the service "api".
	first, domain, _ := strings.Cut(peer, ".")
	_, known := slices.BinarySearch(d.services, first)
	if strings.Contains(domain+".", ".svc.") || known && !strings.Contains(domain, ".") {
		return first
	}
	return peer
}

const callsSQL = `SELECT [service, peer], arraySort(groupArray([toFloat64(at), toFloat64(n), toFloat64(errors), toFloat64(took[1]), toFloat64(took[2])])), count() OVER () FROM (
  SELECT ` + spanService + ` AS service, %[1]s AS peer, intDiv(toUnixTimestamp64Milli(timestamp), %[2]d) * %[2]d AS at,
    count() AS n, countIf(has_error) AS errors, quantiles(0.5, 0.99)(duration_nano) AS took
  %[3]s AND kind IN (3, 4) AND peer != ''
  GROUP BY service, peer, at)
GROUP BY service, peer ORDER BY %[4]s, sum(errors) DESC, sum(n) DESC LIMIT %[5]d`

// calls reads what each service measured of its dependencies. It is the only view of one that sends
// no spans, or has stopped. peers is called once the rows are in, and may wait.
func (r *reading) calls(ctx context.Context, peers func() directory) (*telemetry.Data, error) {
	rows, data, err := r.rows(ctx, "dependencies", fmt.Sprintf(callsSQL, peerSQL(), r.step, r.spans(0), r.priority(), maxPeers), 2, 5)
	if err != nil {
		return nil, err
	}
	names := peers()
	edges := map[[2]string]timeline{}
	var last int64
	for _, x := range rows {
		key := [2]string{x.labels[0], names.name(x.labels[1])}
		if key[0] == key[1] || len(x.points) == 0 {
			continue
		}
		if edges[key] == nil {
			edges[key] = timeline{}
		}
		for _, p := range x.points {
			at := int64(p[0])
			edges[key][at] = edges[key][at].plus(traffic(p[1:]))
			last = max(last, at)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(edges), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		of := telemetry.Series{Service: key[0], Peer: key[1], Origin: r.origin(traceExplorer, and(r.filter(key[0]), Calls))}
		data.Series = append(data.Series, edges[key].series(of, r.step, last)...)
		data.Edges = append(data.Edges, telemetry.Edge{Caller: key[0], Callee: key[1]})
	}
	return data, nil
}

// plus joins the traffic to two addresses. Quantiles cannot be added, so it weighs the medians and
// takes the worse tail.
func (t traffic) plus(u traffic) traffic {
	n := t[0] + u[0]
	return traffic{n, t[1] + u[1], (t[2]*t[0] + u[2]*u[0]) / n, max(t[3], u[3])}
}

const edgesSQL = `SELECT src, dest FROM signoz_traces.distributed_dependency_graph_minutes_v2
WHERE %s GROUP BY src, dest ORDER BY sum(total_count) DESC, src, dest LIMIT %d`

// edges reads the table behind SigNoz's service map, which is cheap and so answers when spans do not.
func (r *reading) edges(ctx context.Context) (*telemetry.Data, error) {
	terms := []string{fmt.Sprintf("timestamp BETWEEN toDateTime(%d) AND toDateTime(%d) AND src != dest", r.from/60_000*60, r.to/1000)}
	for _, l := range r.limits {
		terms = append(terms, l.column+" IN "+list(sqlString, []string{l.value, ""}))
	}
	edges, err := table(ctx, r.Source, r.over, sqlQuery(fmt.Sprintf(edgesSQL, and(terms...), maxGroups)), func(e *telemetry.Edge) []any {
		return []any{&e.Caller, &e.Callee}
	})
	if err != nil {
		return nil, err
	}
	data := &telemetry.Data{}
	if len(edges) == maxGroups {
		data.BlindSpots = []string{fmt.Sprintf("Only the %d busiest edges of the service map were read.", maxGroups)}
	}
	// The table knows only the old attribute for the environment, so the census has the last word.
	data.Edges = slices.DeleteFunc(edges, func(e telemetry.Edge) bool {
		_, within := slices.BinarySearch(r.services, e.Caller)
		return !within
	})
	return data, nil
}
