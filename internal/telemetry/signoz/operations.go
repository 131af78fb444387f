package signoz

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	maxOperations = 4000
	// maxJoined bounds the spans that ClickHouse holds in memory to pair parents with children.
	maxJoined = 2_000_000
	// spanMargin is how many milliseconds beyond the range a span's relatives are looked for.
	spanMargin = 60_000
)

// operationsSQL totals spans as telemetry.SpanTotals does. An operation's last label is the one
// other service that its children ran in, if there is exactly one.
const operationsSQL = `WITH spans AS (
  SELECT cityHash64(toString(trace_id), span_id) AS id,
    if(parent_span_id = '', 0, cityHash64(toString(trace_id), parent_span_id)) AS parent,
    ` + spanService + ` AS service, toString(name) AS operation, %[1]s AS peer, has_error AS failed,
    toUnixTimestamp64Micro(timestamp) AS began, began + toInt64(intDiv(duration_nano, 1000)) AS ended
  %[2]s AND cityHash64(trace_id) %% %[3]d = 0)
SELECT [service, operation, parent_service, parent_operation, peer, callee], points, count() OVER () FROM (
  SELECT service, operation, parent_service, parent_operation, peer, sum(n) AS total, sum(errors) AS failures,
    if(length(groupUniqArrayArray(callees)) = 1, groupUniqArrayArray(callees)[1], '') AS callee,
    arraySort(groupArray([toFloat64(at), toFloat64(n), toFloat64(errors), toFloat64(own_errors), toFloat64(took), toFloat64(own), toFloat64(kids)])) AS points
  FROM (
    SELECT s.service AS service, s.operation AS operation, p.service AS parent_service, p.operation AS parent_operation, s.peer AS peer,
      intDiv(s.began, %[4]d * 1000) * %[4]d AS at, count() AS n, countIf(s.failed) AS errors, countIf(s.failed AND NOT c.any_failed) AS own_errors,
      sum(s.ended - s.began) AS took, sum(length(c.starts)) AS kids,
      took - sum(arrayReduce('intervalLengthSum',
        arrayMap(t -> least(greatest(t, s.began), s.ended), c.starts), arrayMap(t -> least(greatest(t, s.began), s.ended), c.ends))) AS own,
      groupUniqArrayArray(2)(arrayFilter(v -> v != s.service, c.services)) AS callees
    FROM spans AS s
    GLOBAL ANY LEFT JOIN (SELECT id, service, operation FROM spans) AS p ON s.parent = p.id
    GLOBAL ANY LEFT JOIN (
      SELECT parent, max(failed) AS any_failed, groupArray(began) AS starts, groupArray(ended) AS ends, groupUniqArray(2)(service) AS services
      FROM spans WHERE parent != 0 GROUP BY parent) AS c ON s.id = c.parent
    WHERE s.began >= %[5]d * 1000 AND s.began < %[6]d * 1000
    GROUP BY service, operation, parent_service, parent_operation, peer, at)
  GROUP BY service, operation, parent_service, parent_operation, peer)
WHERE %[7]s
ORDER BY %[8]s, failures DESC, total DESC LIMIT %[9]d`

const spanService = "toString(`resource_string_service$$name`)"

// operations reads spans by operation and parent, and learns from them which service answers at each address.
func (r *reading) operations(ctx context.Context) (*telemetry.Data, directory, error) {
	oneIn := 1 + int(r.spanRate*r.over.To.Sub(r.over.From).Seconds())/maxJoined
	keep := "true"
	for _, service := range r.only {
		keep = fmt.Sprintf("(service = %[1]s OR callee = %[1]s OR startsWith(peer, %[1]s))", sqlString(service))
	}
	sql := fmt.Sprintf(operationsSQL, peerSQL(), r.spans(spanMargin), oneIn, r.step, r.from, r.to, and(keep, r.matches("operation")), r.priority(), maxOperations)
	rows, data, err := r.rows(ctx, "operations", sql, 6, 7)
	if err != nil {
		return nil, directory{services: r.services}, err
	}
	if oneIn > 1 {
		data.BlindSpots = append(data.BlindSpots, fmt.Sprintf("Operations were read from one trace in %d, so a rare one may be missing.", oneIn))
	}
	peers := newDirectory(r.services, rows)
	// Several addresses of one peer become one operation.
	totals := map[[5]string]map[int64]telemetry.SpanBucket{}
	for _, x := range rows {
		key := [5]string(x.labels)
		key[4] = peers.name(key[4])
		if totals[key] == nil {
			totals[key] = map[int64]telemetry.SpanBucket{}
		}
		for _, p := range x.points {
			totals[key][int64(p[0])] = addSpans(totals[key][int64(p[0])], p)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(totals), func(a, b [5]string) int { return slices.Compare(a[:], b[:]) }) {
		data.Operations = append(data.Operations, telemetry.Operation{
			Service: key[0], Name: key[1], ParentService: key[2], ParentName: key[3], Peer: key[4], Step: r.step,
			Buckets: slices.SortedFunc(maps.Values(totals[key]), func(a, b telemetry.SpanBucket) int { return cmp.Compare(a.Time, b.Time) }),
			Origin:  r.origin(traceExplorer, and(r.filter(key[0]), "name = "+filterString(key[1]))),
		})
	}
	data.Edges = telemetry.EdgesOf(data.Operations)
	return data, peers, nil
}

func addSpans(b telemetry.SpanBucket, point []number) telemetry.SpanBucket {
	const microsecond = 1e-6
	b.Time = int64(point[0])
	b.Count += int(point[1])
	b.Errors += int(point[2])
	b.OwnErrors += int(point[3])
	b.Duration += float64(point[4] * microsecond)
	b.Self += float64(point[5] * microsecond)
	b.Children += int(point[6])
	return b
}
