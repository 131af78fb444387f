package snapshot

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

// bucket is the width to which raw spans and log lines are totalled.
const bucket = 5 * time.Second

// grid lays buckets out from the alert rather than from the epoch, so that moving every time by the
// same amount moves no span into another bucket.
type grid struct{ offset time.Duration }

func gridFrom(alert time.Time) grid {
	return grid{time.Duration(alert.UnixMilli()%bucket.Milliseconds()) * time.Millisecond}
}

func (g grid) readSpans(t *Table, d *telemetry.Data) error {
	trace, id, parent := t.Column("trace_id"), t.Column("span_id"), t.Column("parent_id")
	service, name, peer := t.Column("service"), t.Column("operation"), t.Column("peer")
	start, duration, status := t.Column("start_us"), t.Column("duration_us"), t.Column("status")
	totals := telemetry.NewSpanTotals(bucket)
	err := t.Each(func() {
		totals.Add(telemetry.Span{
			TraceID: t.Text(trace), ID: t.Text(id), ParentID: t.Text(parent),
			Service: t.Name(service), Name: t.Text(name), Peer: t.Text(peer), Failed: failed(t.Text(status)),
			Start: t.time(start).Add(-g.offset), Duration: time.Duration(t.amount(duration) * 1e3),
		})
	})
	if err != nil {
		return err
	}
	d.Operations = totals.Operations()
	for i := range d.Operations {
		op := &d.Operations[i]
		op.Origin.Query = fmt.Sprintf("spans.csv, service %s, operation %s", op.Service, op.Name)
		for j := range op.Buckets {
			op.Buckets[j].Time += g.offset.Milliseconds()
		}
	}
	return nil
}

func (g grid) readLogs(t *Table, d *telemetry.Data) error {
	at, service, message, level := t.Column("time"), t.Column("service"), t.Column("message"), t.Column("level")
	totals := telemetry.NewLogTotals(bucket)
	err := t.Each(func() {
		totals.Add(t.time(at).Add(-g.offset), t.Name(service), t.Text(message), telemetry.IsErrorLine(strings.ToUpper(t.Text(level))), 1)
	})
	d.Logs = totals.Patterns()
	for i := range d.Logs {
		p := &d.Logs[i]
		p.Origin.Query = "logs.csv, service " + p.Service
		for j := range p.Buckets {
			p.Buckets[j].Time += g.offset.Milliseconds()
		}
	}
	return err
}

func readEdges(t *Table, d *telemetry.Data) error {
	caller, callee := t.Column("caller"), t.Column("callee")
	return t.Each(func() {
		d.Edges = append(d.Edges, telemetry.Edge{Caller: t.Name(caller), Callee: t.Name(callee)})
	})
}

func readChanges(t *Table, d *telemetry.Data) error {
	at, service, kind, description := t.Column("time"), t.Column("service"), t.Column("kind"), t.Column("description")
	return t.Each(func() {
		c := telemetry.Change{Time: t.time(at), Service: t.Name(service), Description: t.Text(description)}
		c.Origin.Query = "changes.csv, service " + c.Service
		switch key := columnKey(t.Text(kind)); key {
		case "deploy", "deployment", "release", "rollout", "rollback":
			c.Kind = telemetry.Deploy
		case "config", "configuration", "configchange", "flag", "featureflag":
			c.Kind = telemetry.ConfigChange
		default:
			// People record more kinds of change than the engine tells apart. Each is still a change.
			c.Kind, c.Description = telemetry.ConfigChange, strings.TrimSpace(t.Text(kind)+" "+c.Description)
		}
		d.Changes = append(d.Changes, c)
	})
}

var conditions = []telemetry.Condition{telemetry.Running, telemetry.Paused, telemetry.Exited, telemetry.OOMKilled, telemetry.CrashLooping}

func readWorkloads(t *Table, d *telemetry.Data) error {
	service, condition, since, host, detail := t.Column("service"), t.Column("condition"), t.Column("since"), t.Column("host"), t.Column("detail")
	return t.Each(func() {
		i := slices.IndexFunc(conditions, func(c telemetry.Condition) bool { return columnKey(string(c)) == columnKey(t.Text(condition)) })
		if i < 0 {
			t.fail(condition, fmt.Errorf("%.40q is not one of %v", t.Text(condition), conditions))
			return
		}
		w := telemetry.Workload{Service: t.Name(service), Condition: conditions[i], Host: t.Text(host), Detail: t.Text(detail)}
		w.Origin.Query = "workloads.csv, service " + w.Service
		if t.Text(since) != "" {
			w.Since = t.time(since)
		}
		d.Workloads = append(d.Workloads, w)
	})
}
