package signoz

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
)

const maxPatterns, maxServicePatterns, maxCheckPatterns = 4000, 100, 1000

// logsSQL groups lines by their text with values struck out, as closely to telemetry.Template as SQL
// can, so that each group's example stands for all of its lines. The example is longer than the one
// that is kept, so that the cut falls between words and cannot halve a secret.
const logsSQL = `SELECT [service, any(sample), if(failed, 'error', '')], arraySort(groupArray([toFloat64(at), toFloat64(n)])), count() OVER () FROM (
  SELECT %[1]s AS service,
    severity_number >= 17 OR upper(severity_text) IN ('ERROR', 'FATAL', 'CRITICAL') AS failed,
    cityHash64(replaceRegexpAll(leftUTF8(body, 300), '[[:alnum:]]*[0-9][[:alnum:].:-]*', '0')) AS shape,
    extract(leftUTF8(body, 300), '(?i)(?:status|code|http)[^[:alnum:]]+([1-5][0-9][0-9])\\b') AS status,
    intDiv(timestamp, %[2]d * 1000000) * %[2]d AS at, count() AS n, any(leftUTF8(body, 2000)) AS sample
  FROM signoz_logs.distributed_logs_v2
  WHERE timestamp >= %[3]d000000 AND timestamp < %[4]d000000 AND %[5]s
  GROUP BY service, failed, shape, status, at)
GROUP BY service, failed, shape, status
ORDER BY %[6]s, failed DESC, sum(n) DESC LIMIT %[7]d BY service LIMIT %[8]d`

func (r *reading) logs(ctx context.Context) (*telemetry.Data, error) {
	perService := maxServicePatterns
	if len(r.only) > 0 {
		perService = maxCheckPatterns
	}
	where := and(r.resources("signoz_logs.distributed_logs_v2_resource", r.only...), r.matches("body"))
	sql := fmt.Sprintf(logsSQL, firstOf("resources_string['%s']", serviceKeys...), r.step, r.from, r.to, where, r.priority(), perService, maxPatterns)
	rows, data, err := r.rows(ctx, "log patterns", sql, 3, 2)
	if err != nil {
		return nil, err
	}
	totals := telemetry.NewLogTotals(time.Duration(r.step) * time.Millisecond)
	for _, x := range rows {
		for _, p := range x.points {
			totals.Add(time.UnixMilli(int64(p[0])), x.labels[0], x.labels[1], x.labels[2] != "", int(p[1]))
		}
	}
	data.Logs = totals.Patterns()
	for i, p := range data.Logs {
		data.Logs[i].Origin = r.origin(logExplorer, and(r.filter(p.Service), wording(p.Template)))
	}
	if len(rows) == 0 && len(r.only) == 0 {
		data.BlindSpots = []string{"SigNoz holds no logs of any service for this time."}
	}
	return data, nil
}

// phrase matches words alone, which leaves out anything that could be a value or a credential.
var phrase = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[[:alpha:]]+( [[:alpha:]]+)+`) })

// wording writes a filter for the longest phrase of a template, or "" if it has none.
func wording(template string) string {
	phrases := phrase().FindAllString(secret.Mask(template), -1)
	if len(phrases) == 0 {
		return ""
	}
	return "body CONTAINS " + filterString(slices.MaxFunc(phrases, func(a, b string) int { return len(a) - len(b) }))
}
