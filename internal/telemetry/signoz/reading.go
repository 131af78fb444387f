package signoz

import (
	"context"
	"fmt"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	// ingestLag is how long a span takes to be stored: the SDK batches for 5 s, and so does the collector.
	ingestLag = 10 * time.Second
	// A series has at most maxPoints, and fewer, down to minPoints, where all services together
	// would have more than pointBudget.
	maxPoints, minPoints, pointBudget = 160, 40, 60_000
	// resourceBucket is the width, in seconds, of the buckets that lead SigNoz's primary keys.
	resourceBucket = 1800
)

// reading is one look at SigNoz: a scope, a range of whole steps, and for a check, one service.
type reading struct {
	*Source
	scope
	over telemetry.Range
	// from, to and step are in milliseconds.
	from, to, step int64
	// only holds the service of a check, and match its text.
	only  []string
	match string
}

// newReading keeps to whole steps that have had time to arrive: a partial one looks like a drop in traffic.
func (s *Source) newReading(sc scope, r telemetry.Range) *reading {
	points := min(max(pointBudget/max(len(sc.services), 1), minPoints), maxPoints)
	step := (15 * time.Second).Milliseconds()
	for r.To.Sub(r.From).Milliseconds() > step*int64(points) {
		step *= 2
	}
	from := r.From.UnixMilli() / step * step
	to := max(min(r.To.UnixMilli(), s.now().Add(-ingestLag).UnixMilli())/step*step, from+step)
	return &reading{
		Source: s, scope: sc, from: from, to: to, step: step,
		over: telemetry.Range{From: time.UnixMilli(from).UTC(), To: time.UnixMilli(to).UTC()},
	}
}

// resources writes the SQL that finds the scope's rows by primary key, given a table of resources.
func (r *reading) resources(table string, services ...string) string {
	buckets := fmt.Sprintf("BETWEEN %d AND %d", (r.from-spanMargin)/1000-resourceBucket, (r.to+spanMargin)/1000)
	return fmt.Sprintf(`ts_bucket_start %[1]s AND resource_fingerprint GLOBAL IN (
    SELECT fingerprint FROM %[2]s WHERE seen_at_ts_bucket_start %[1]s AND %[3]s)`, buckets, table, r.sql(services...))
}

// spans writes FROM and WHERE for the spans of the scope, with margin milliseconds more at each end.
func (r *reading) spans(margin int64) string {
	return fmt.Sprintf(`FROM signoz_traces.distributed_signoz_index_v3
  WHERE timestamp >= fromUnixTimestamp64Milli(toInt64(%d)) AND timestamp < fromUnixTimestamp64Milli(toInt64(%d))
  AND %s`, r.from-margin, r.to+margin, r.resources("signoz_traces.distributed_traces_v3_resource"))
}

// priority writes the start of an ORDER BY that cuts the focus last.
func (r *reading) priority() string {
	return fmt.Sprintf("has(%s, service) DESC", list(sqlString, r.focus))
}

// matches writes a condition that column holds the text of a check.
func (r *reading) matches(column string) string {
	if r.match == "" {
		return ""
	}
	return fmt.Sprintf("positionCaseInsensitiveUTF8(%s, %s) > 0", column, sqlString(r.match))
}

// row is what the SQL here returns for each series. Points in arrays take a fifth of the bytes of
// SigNoz's own series format.
type row struct {
	labels []string
	// points ascend by their first value, a time in Unix milliseconds.
	points [][]number
	// total is the number of rows there were before any limit.
	total int
}

// rows runs SQL whose rows have the given numbers of labels and of values in a point. What was cut
// becomes a blind spot in the returned data.
func (r *reading) rows(ctx context.Context, what, sql string, labels, values int) ([]row, *telemetry.Data, error) {
	rows, err := table(ctx, r.Source, r.over, sqlQuery(sql), func(x *row) []any { return []any{&x.labels, &x.points, &x.total} })
	if err != nil {
		return nil, nil, err
	}
	for _, x := range rows {
		whole := len(x.labels) == labels
		for _, p := range x.points {
			whole = whole && len(p) == values
		}
		if !whole {
			return nil, nil, fmt.Errorf("SigNoz's answer about %s is not of the shape asked for", what)
		}
	}
	data := &telemetry.Data{}
	if len(rows) > 0 && rows[0].total > len(rows) {
		data.BlindSpots = []string{fmt.Sprintf("Only %d of %d %s were read, those of the services in question first.", len(rows), rows[0].total, what)}
	}
	return rows, data, nil
}
