package snapshot

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/telemetry"
)

// Write saves an incident's alerts and telemetry in dir, which must be new or empty, so that Read
// gives the engine the same evidence. alert.json comes last: a folder cut short is no snapshot.
func Write(dir string, alerts []alert.Alert, d *telemetry.Data) error {
	if len(alerts) == 0 {
		return errors.New("a snapshot needs an alert")
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return fmt.Errorf("create snapshot: %w", err)
	}
	if entries, err := os.ReadDir(dir); err != nil {
		return fmt.Errorf("create snapshot: %w", err)
	} else if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	header, metrics := metricRows(d.Series)
	err := errors.Join(
		writeTable(dir, "metrics.csv", header, metrics),
		writeTable(dir, "operations.csv", operationColumns, operationRows(d.Operations)),
		writeTable(dir, "log_patterns.csv", patternColumns, patternRows(d.Logs)),
		writeTable(dir, "edges.csv", []string{"caller", "callee"}, rowsOf(d.Edges, func(e telemetry.Edge) []string {
			return []string{guard(e.Caller), guard(e.Callee)}
		})),
		writeTable(dir, "changes.csv", []string{"time", "service", "kind", "description"}, rowsOf(d.Changes, func(c telemetry.Change) []string {
			return []string{stamp(c.Time), guard(c.Service), guard(string(c.Kind)), guard(c.Description)}
		})),
		writeTable(dir, "workloads.csv", []string{"service", "condition", "since", "host", "detail"}, rowsOf(d.Workloads, func(w telemetry.Workload) []string {
			return []string{guard(w.Service), guard(string(w.Condition)), stamp(w.Since), guard(w.Host), guard(w.Detail)}
		})),
	)
	if err != nil {
		return fmt.Errorf("write snapshot: %w", err)
	}
	return writeAlert(dir, alerts, d)
}

func writeAlert(dir string, alerts []alert.Alert, d *telemetry.Data) error {
	body, err := json.MarshalIndent(alertFile{
		Time: strconv.AppendQuote(nil, alerts[0].StartsAt.UTC().Format(time.RFC3339Nano)), Service: alerts[0].Service,
		Alerts: alerts, Range: d.Range, BlindSpots: d.BlindSpots,
	}, "", "  ")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "alert.json"), append(body, '\n'), 0o640)
	}
	if err != nil {
		return fmt.Errorf("write snapshot: %w", err)
	}
	return nil
}

func writeTable(dir, name string, header []string, rows iter.Seq[[]string]) error {
	if empty(rows) {
		return nil
	}
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	w := csv.NewWriter(f)
	// The writer keeps its first error, which Error reports below.
	_ = w.Write(header)
	for row := range rows {
		_ = w.Write(row)
	}
	w.Flush()
	return errors.Join(w.Error(), f.Close())
}

func empty(rows iter.Seq[[]string]) bool {
	for range rows {
		return false
	}
	return true
}

func stamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339Nano)
}

func decimal(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

func rowsOf[T any](items []T, row func(T) []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for _, item := range items {
			if !yield(row(item)) {
				return
			}
		}
	}
}

func metricRows(series []telemetry.Series) (header []string, rows iter.Seq[[]string]) {
	header = []string{"time"}
	var times []int64
	for _, s := range series {
		header = append(header, guard(columnName(s)))
		times = append(times, s.Times...)
	}
	slices.Sort(times)
	return header, rowsOf(slices.Compact(times), func(at int64) []string {
		row := make([]string, len(header))
		row[0] = stamp(time.UnixMilli(at))
		for i, s := range series {
			if j, ok := slices.BinarySearch(s.Times, at); ok {
				row[i+1] = decimal(s.Values[j])
			}
		}
		return row
	})
}

func operationRows(operations []telemetry.Operation) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for _, op := range operations {
			for _, b := range op.Buckets {
				if !yield([]string{
					stamp(time.UnixMilli(b.Time)), strconv.FormatInt(op.Step, 10), guard(op.Service), guard(op.Name),
					guard(op.ParentService), guard(op.ParentName), guard(op.Peer), strconv.Itoa(b.Count), strconv.Itoa(b.Errors),
					strconv.Itoa(b.OwnErrors), decimal(b.Duration), decimal(max(b.Self, 0)), strconv.Itoa(b.Children),
				}) {
					return
				}
			}
		}
	}
}

func patternRows(patterns []telemetry.LogPattern) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for _, p := range patterns {
			for _, b := range p.Buckets {
				if !yield([]string{
					stamp(time.UnixMilli(b.Time)), strconv.FormatInt(p.Step, 10), guard(p.Service), guard(p.Template),
					guard(p.Example), strconv.FormatBool(p.Error), strconv.Itoa(b.Count),
				}) {
					return
				}
			}
		}
	}
}
