// Package cases scores the diagnosis on labelled snapshots, so that a team can replay its own incidents.
package cases

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

// Case is a snapshot folder and its label.
type Case struct {
	Set     string `json:"set"`
	Name    string `json:"case"`
	Dir     string `json:"-"`
	Service string `json:"root_cause_service"`
	Fault   string `json:"fault_type,omitempty"`
}

// List returns the cases of dir, which is one set with a labels.csv or a folder of such sets.
func List(dir string) ([]Case, error) {
	all, err := listSet(dir)
	if errors.Is(err, fs.ErrNotExist) {
		all, err = listSets(dir)
	}
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("no cases in %s: it or its folders need a labels.csv with the columns case and root_cause_service", dir)
	}
	return all, err
}

func listSets(dir string) ([]Case, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("list cases: %w", err)
	}
	var all []Case
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			continue
		}
		set, err := listSet(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		all = append(all, set...)
	}
	return all, nil
}

func listSet(dir string) ([]Case, error) {
	var set []Case
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("list cases: %w", err)
	}
	err = snapshot.ReadTable(dir, "labels.csv", []string{"case", "root_cause_service"}, func(t *snapshot.Table) error {
		name, service, fault := t.Column("case"), t.Column("root_cause_service"), t.Column("fault_type")
		return t.Each(func() {
			set = append(set, Case{filepath.Base(abs), t.Name(name), filepath.Join(dir, t.Name(name)), t.Name(service), t.Text(fault)})
		})
	})
	return set, err
}

// Delayed returns the snapshot with its alerts later by delay.
func Delayed(s *snapshot.Snapshot, delay time.Duration) *snapshot.Snapshot {
	late := &snapshot.Snapshot{Alerts: slices.Clone(s.Alerts), Data: s.Data}
	for i := range late.Alerts {
		late.Alerts[i].StartsAt = late.Alerts[i].StartsAt.Add(delay)
	}
	return late
}

// Quiet returns the stretch before the fault with a false alert near its end, or nil when there is
// too little of it. It ends a step or 30 s before the alert, since a fault may show that early.
func Quiet(s *snapshot.Snapshot) *snapshot.Snapshot {
	const leastPoints = 6
	alerted := s.Alerts[0].StartsAt
	var times []int64
	for _, series := range s.Data.Series {
		if n, _ := slices.BinarySearch(series.Times, alerted.UnixMilli()); n > len(times) {
			times = series.Times[:n]
		}
	}
	if len(times) < leastPoints {
		return nil
	}
	step := time.Duration(times[len(times)-1]-times[len(times)-2]) * time.Millisecond
	end := alerted.Add(-max(step, 30*time.Second))
	n, _ := slices.BinarySearch(times, end.UnixMilli())
	if n < leastPoints {
		return nil
	}
	lead := min(max(2*time.Minute, 3*step), end.Sub(time.UnixMilli(times[0]))/3)
	quiet := Delayed(s, end.Add(-lead).Sub(alerted))
	quiet.Data = until(s.Data, end)
	return quiet
}

// until returns the data from before a time. Workloads describe the end, so they are left out.
func until(d *telemetry.Data, end time.Time) *telemetry.Data {
	out := &telemetry.Data{Source: d.Source, Range: telemetry.Range{From: d.Range.From, To: end}, Edges: d.Edges}
	cut := end.UnixMilli()
	for _, s := range d.Series {
		if n, _ := slices.BinarySearch(s.Times, cut); n > 0 {
			s.Times, s.Values = s.Times[:n], s.Values[:n]
			out.Series = append(out.Series, s)
		}
	}
	for _, op := range d.Operations {
		if op.Buckets = slices.DeleteFunc(slices.Clone(op.Buckets), func(b telemetry.SpanBucket) bool { return b.Time+op.Step > cut }); len(op.Buckets) > 0 {
			out.Operations = append(out.Operations, op)
		}
	}
	for _, p := range d.Logs {
		if p.Buckets = slices.DeleteFunc(slices.Clone(p.Buckets), func(b telemetry.LogBucket) bool { return b.Time+p.Step > cut }); len(p.Buckets) > 0 {
			out.Logs = append(out.Logs, p)
		}
	}
	out.Changes = slices.DeleteFunc(slices.Clone(d.Changes), func(c telemetry.Change) bool { return c.Time.After(end) })
	return out
}
