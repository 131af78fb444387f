// Package snapshot reads and writes a folder that holds one incident's telemetry.
package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
)

// Snapshot is a folder that has been read. It is a telemetry.Source.
type Snapshot struct {
	// Alerts holds at least one alert.
	Alerts []alert.Alert
	Data   *telemetry.Data
}

// alertFile is alert.json. An export adds what the first three fields cannot say.
type alertFile struct {
	Time       json.RawMessage `json:"time"`
	Service    string          `json:"service,omitempty"`
	Metric     string          `json:"metric,omitempty"`
	Alerts     []alert.Alert   `json:"alerts,omitempty"`
	Range      telemetry.Range `json:"range,omitzero"`
	BlindSpots []string        `json:"blind_spots,omitempty"`
}

// file is one of the CSV files of a snapshot.
type file struct {
	name     string
	required []string
	read     func(*Table, *telemetry.Data) error
}

func files(g grid) []file {
	return []file{
		{"metrics.csv", []string{"time"}, readMetrics},
		{"spans.csv", []string{"trace_id", "span_id", "parent_id", "service", "operation", "start_us", "duration_us"}, g.readSpans},
		{"logs.csv", []string{"time", "service", "message"}, g.readLogs},
		{"edges.csv", []string{"caller", "callee"}, readEdges},
		{"changes.csv", []string{"time", "service", "kind"}, readChanges},
		{"workloads.csv", []string{"service", "condition"}, readWorkloads},
		{"operations.csv", operationColumns, readOperations},
		{"log_patterns.csv", patternColumns, readPatterns},
	}
}

// readFrom reads the file if it is there. One with no rows is a blind spot, as a failed export leaves it so.
func (f file) readFrom(dir string, d *telemetry.Data) error {
	rows := 0
	err := ReadTable(dir, f.name, f.required, func(t *Table) error {
		defer func() { rows = t.rows }()
		return f.read(t, d)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if rows == 0 {
		d.BlindSpots = append(d.BlindSpots, f.name+" holds no rows.")
	}
	return err
}

// Read reads the folder's files side by side. An error names the file, the line and the fix.
func Read(dir string) (*Snapshot, error) {
	s, err := readAlert(dir)
	if err != nil {
		return nil, err
	}
	all := files(gridFrom(s.Alerts[0].StartsAt))
	parts := make([]telemetry.Data, len(all))
	var group errgroup.Group
	for i, f := range all {
		group.Go(func() error { return f.readFrom(dir, &parts[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i := range parts {
		s.Data.Merge(&parts[i])
	}
	s.respell()
	if s.Data.Range.To.IsZero() {
		s.Data.Range = extent(s.Data, s.Alerts[0].StartsAt)
	}
	s.Data.BlindSpots = append(s.Data.BlindSpots, unread(dir, all)...)
	return s, nil
}

// unread names the CSV files that a snapshot has no place for, since a misspelt name would
// otherwise lose a whole signal in silence.
func unread(dir string, known []file) []string {
	entries, _ := os.ReadDir(dir) // The folder was just read.
	var spots []string
next:
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".gz")
		for _, f := range known {
			if f.name == name {
				continue next
			}
		}
		if strings.Contains(strings.ToLower(name), ".csv") && !strings.HasPrefix(name, ".") {
			spots = append(spots, entry.Name()+" was not read: a snapshot has no file of that name.")
		}
	}
	return spots
}

func readAlert(dir string) (*Snapshot, error) {
	path := filepath.Join(dir, "alert.json")
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%s is not a snapshot: it needs an alert.json such as {"time": "2026-03-01T14:02:00Z"}`, dir)
	} else if err != nil {
		return nil, fmt.Errorf("a snapshot is a folder with an alert.json: %w", err)
	}
	defer f.Close()
	s, err := parseAlert(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parseAlert(r io.Reader) (*Snapshot, error) {
	var file alertFile
	if err := json.NewDecoder(io.LimitReader(decoded(r), maxRowBytes)).Decode(&file); err != nil {
		return nil, fmt.Errorf("not a JSON object of at most %d MiB: %w", maxRowBytes>>20, err)
	}
	at, err := parseTime(strings.TrimSpace(strings.Trim(string(file.Time), `"`)))
	if err != nil {
		return nil, err
	}
	first := alert.Alert{Status: alert.Firing}
	if len(file.Alerts) > 0 {
		first, file.Alerts = file.Alerts[0], file.Alerts[1:]
	}
	first.StartsAt, first.Service, first.Name = at, strings.TrimSpace(file.Service), cmp.Or(strings.TrimSpace(file.Metric), first.Name)
	alerts := append([]alert.Alert{first}, file.Alerts...)
	for i := range alerts {
		a := &alerts[i]
		a.Service, a.Name, a.Summary, a.Link = secret.Mask(a.Service), secret.Mask(a.Name), secret.Mask(a.Summary), secret.Mask(a.Link)
	}
	return &Snapshot{Alerts: alerts, Data: &telemetry.Data{Source: "the snapshot", Range: file.Range, BlindSpots: file.BlindSpots}}, nil
}

// extent is the time that the data cover, or the moment of the alert when there are none.
func extent(d *telemetry.Data, alerted time.Time) telemetry.Range {
	from, to, empty := alerted.UnixMilli(), alerted.UnixMilli(), true
	cover := func(first, last int64) {
		if empty {
			from, to, empty = first, last, false
		}
		from, to = min(from, first), max(to, last)
	}
	for _, s := range d.Series {
		cover(s.Times[0], s.Times[len(s.Times)-1])
	}
	for _, op := range d.Operations {
		cover(op.Buckets[0].Time, op.Buckets[len(op.Buckets)-1].Time)
	}
	for _, p := range d.Logs {
		cover(p.Buckets[0].Time, p.Buckets[len(p.Buckets)-1].Time)
	}
	return telemetry.Range{From: time.UnixMilli(from).UTC(), To: time.UnixMilli(to).UTC()}
}
