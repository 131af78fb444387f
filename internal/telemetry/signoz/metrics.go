package signoz

import (
	"context"
	"fmt"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	maxMetrics = 5000
	// resourceWords finds what a service can run out of, in OpenTelemetry's names and in Prometheus's.
	resourceWords = `(?i)(^|[._])(cpu|memory|heap|gc|restart|oom|throttl|connection|pool|thread|goroutine|event_?loop|queue|lag|` +
		`file_descriptor|open_fds|disk|filesystem|network[._](errors|dropped))`
	// histogramParts are the series of a histogram that mean nothing alone. Its count and sum are kept.
	histogramParts = `([.](bucket|min|max|quantile)|_bucket)$`
)

// metricsSQL turns counters into rates, totals each instance over its attributes, and keeps the
// highest instance, so that one sick replica shows. Idle and free shares are left out, or a pool
// would always total its size.
const metricsSQL = `WITH series AS (
  SELECT fingerprint, any(%[1]s) AS service, any(cityHash64(toString(mapSort(resource_attrs)))) AS instance,
    any(type = 'Gauge') AS gauge, any(is_monotonic) AS counter
  FROM signoz_metrics.distributed_time_series_v4
  WHERE unix_milli BETWEEN %[2]d AND %[4]d AND NOT hasAny(mapValues(attrs), ['idle', 'free']) AND %[5]s AND %[6]s
  GROUP BY fingerprint)
SELECT [service, metric], arraySort(groupArray([toFloat64(at), highest])), count() OVER () FROM (
  SELECT service, metric, at, max(total) AS highest FROM (
    SELECT service, metric, at, instance, if(any(gauge), max(level), sum(level)) AS total FROM (
      SELECT service, metric, at, instance, gauge,
        lagInFrame(latest) OVER earlier AS before, lagInFrame(latest_at) OVER earlier AS before_at,
        multiIf(delta, if(at + %[7]d <= %[4]d, added * 1000 / %[7]d, nan), NOT counter, mean, before_at = 0, nan,
          if(latest >= before, latest - before, latest) * 1000 / (latest_at - before_at)) AS level
      FROM (
        SELECT fingerprint, toString(metric_name) AS metric, intDiv(unix_milli, %[7]d) * %[7]d AS at, any(temporality = 'Delta') AS delta,
          avg(value) AS mean, sum(value) AS added, argMax(value, unix_milli) AS latest, max(unix_milli) AS latest_at
        FROM signoz_metrics.distributed_samples_v4
        WHERE unix_milli >= %[3]d AND unix_milli < %[4]d AND bitAnd(flags, 1) = 0 AND %[5]s AND fingerprint GLOBAL IN (SELECT fingerprint FROM series)
        GROUP BY fingerprint, metric, at) AS samples
      GLOBAL INNER JOIN series USING fingerprint
      WINDOW earlier AS (PARTITION BY fingerprint ORDER BY at ROWS BETWEEN 1 PRECEDING AND CURRENT ROW))
    WHERE isFinite(level) GROUP BY service, metric, at, instance)
  GROUP BY service, metric, at)
GROUP BY service, metric ORDER BY %[8]s, service, metric LIMIT %[9]d`

// metrics reads the resource metrics of all services, or for a check, every metric of one.
func (r *reading) metrics(ctx context.Context) (*telemetry.Data, error) {
	names := and(
		fmt.Sprintf("NOT match(metric_name, %s) AND NOT startsWith(metric_name, 'signoz_')", sqlString(histogramParts)),
		r.matches("metric_name"))
	if len(r.only) == 0 {
		names = and(names, fmt.Sprintf("match(metric_name, %s)", sqlString(resourceWords)))
	}
	// SDKs export once a minute, and SigNoz lists a series once an hour.
	step, hour := max(r.step, time.Minute.Milliseconds()), time.Hour.Milliseconds()
	from := r.from / step * step
	sql := fmt.Sprintf(metricsSQL, firstOf(label, serviceKeys...), from/hour*hour, from, r.to, names, r.sql(r.only...), step, r.priority(), maxMetrics)
	rows, data, err := r.rows(ctx, "metrics", sql, 2, 2)
	if err != nil {
		return nil, err
	}
	for _, x := range rows {
		s := telemetry.Series{Service: x.labels[0], Metric: x.labels[1]}
		s.Origin = r.origin(metricExplorer, r.filter(s.Service), searchMetric{s.Metric})
		for _, p := range x.points {
			addPoint(&s, int64(p[0]), p[1])
		}
		data.Series = append(data.Series, s)
	}
	if len(rows) == 0 && len(r.only) == 0 {
		data.BlindSpots = []string{"SigNoz holds no CPU, memory or pool metrics of any service for this time."}
	}
	return data, nil
}
