package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/telemetry"
)

// An export holds spans and logs as totals, since a live source never hands over the raw ones.
var (
	operationColumns = []string{"time", "step_ms", "service", "operation", "parent_service", "parent_operation", "peer", "count", "errors", "own_errors", "duration_s", "self_s", "children"}
	patternColumns   = []string{"time", "step_ms", "service", "template", "example", "error", "count"}
)

func (t *Table) columns(names []string) map[string]int {
	at := make(map[string]int, len(names))
	for _, name := range names {
		at[name] = t.Column(name)
	}
	return at
}

func readOperations(t *Table, d *telemetry.Data) error {
	at := t.columns(operationColumns)
	count := func(name string) int { return int(t.amount(at[name])) }
	index := map[[5]string]int{}
	err := t.Each(func() {
		key := [5]string{t.Name(at["service"]), t.Text(at["operation"]), t.Text(at["parent_service"]), t.Text(at["parent_operation"]), t.Text(at["peer"])}
		if _, ok := index[key]; !ok {
			index[key] = len(d.Operations)
			d.Operations = append(d.Operations, telemetry.Operation{
				Service: key[0], Name: key[1], ParentService: key[2], ParentName: key[3], Peer: key[4], Step: int64(count("step_ms")),
				Origin: telemetry.Origin{Query: fmt.Sprintf("operations.csv, service %s, operation %s", key[0], key[1])},
			})
		}
		op := &d.Operations[index[key]]
		op.Buckets = append(op.Buckets, telemetry.SpanBucket{
			Time: t.time(at["time"]).UnixMilli(), Count: count("count"), Errors: count("errors"), OwnErrors: count("own_errors"),
			Duration: t.amount(at["duration_s"]), Self: t.amount(at["self_s"]), Children: count("children"),
		})
	})
	for _, op := range d.Operations {
		slices.SortStableFunc(op.Buckets, func(a, b telemetry.SpanBucket) int { return cmp.Compare(a.Time, b.Time) })
	}
	return err
}

func readPatterns(t *Table, d *telemetry.Data) error {
	at := t.columns(patternColumns)
	index := map[[2]string]int{}
	err := t.Each(func() {
		key := [2]string{t.Name(at["service"]), t.Text(at["template"])}
		if _, ok := index[key]; !ok {
			index[key] = len(d.Logs)
			d.Logs = append(d.Logs, telemetry.LogPattern{
				Service: key[0], Template: key[1], Example: t.Text(at["example"]), Step: int64(t.amount(at["step_ms"])),
				Error:  slices.Contains([]string{"true", "yes", "1"}, strings.ToLower(t.Text(at["error"]))),
				Origin: telemetry.Origin{Query: "log_patterns.csv, service " + key[0]},
			})
		}
		p := &d.Logs[index[key]]
		p.Buckets = append(p.Buckets, telemetry.LogBucket{Time: t.time(at["time"]).UnixMilli(), Count: int(t.amount(at["count"]))})
	})
	for _, p := range d.Logs {
		slices.SortStableFunc(p.Buckets, func(a, b telemetry.LogBucket) int { return cmp.Compare(a.Time, b.Time) })
	}
	return err
}
