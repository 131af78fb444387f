package snapshot

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agent99/agent99/internal/telemetry"
)

// peerArrow joins a caller and its peer in a column's name: "cart->redis|latency".
const peerArrow = "->"

type metricRow struct {
	time   int64
	values []float64
}

func readMetrics(t *Table, d *telemetry.Data) error {
	at := t.Column("time")
	series, columns, err := metricColumns(t, at, d)
	if err != nil {
		return err
	}
	var rows []metricRow
	err = t.Each(func() {
		row := metricRow{t.time(at).UnixMilli(), make([]float64, len(columns))}
		for i, column := range columns {
			row.values[i] = t.number(column)
		}
		rows = append(rows, row)
	})
	if err != nil {
		return err
	}
	rows, conflicts := joinRows(rows)
	if conflicts > 0 {
		d.BlindSpots = append(d.BlindSpots, fmt.Sprintf("metrics.csv gives %d cells a second value for the same time; the later row was used.", conflicts))
	}
	fill(series, rows)
	d.Series = slices.DeleteFunc(series, func(s telemetry.Series) bool { return len(s.Times) == 0 })
	return nil
}

func metricColumns(t *Table, timeColumn int, d *telemetry.Data) (series []telemetry.Series, columns []int, err error) {
	seen := map[string]bool{}
	var misnamed []string
	for i, name := range t.header {
		if i == timeColumn || name == "" {
			continue
		}
		owner, metric, _ := strings.Cut(name, "|")
		service, peer, _ := strings.Cut(owner, peerArrow)
		s := telemetry.Series{Service: strings.TrimSpace(service), Peer: strings.TrimSpace(peer), Metric: strings.TrimSpace(metric)}
		switch {
		case !utf8.ValidString(name):
			return nil, nil, fmt.Errorf("%s: column %d: %w", t.name, i+1, errNotUTF8)
		case s.Service == "" || s.Metric == "":
			misnamed = append(misnamed, name)
			continue
		case seen[columnName(s)]:
			return nil, nil, fmt.Errorf("%s: two columns are named %.80q; rename or remove one", t.name, name)
		}
		seen[columnName(s)] = true
		s.Origin.Query = "metrics.csv, column " + name
		series, columns = append(series, s), append(columns, i)
	}
	switch {
	case len(misnamed) > 0 && len(series) == 0:
		return nil, nil, fmt.Errorf("%s: column %.80q is not named service|metric, like cart|cpu", t.name, misnamed[0])
	case len(misnamed) > 0:
		d.BlindSpots = append(d.BlindSpots, fmt.Sprintf("Columns of metrics.csv that are not named service|metric were not read: %.200s.", strings.Join(misnamed, ", ")))
	}
	return series, columns, nil
}

func columnName(s telemetry.Series) string {
	if s.Peer != "" {
		return s.Service + peerArrow + s.Peer + "|" + s.Metric
	}
	return s.Service + "|" + s.Metric
}

// joinRows sorts the rows and makes one of those that share a time.
func joinRows(rows []metricRow) (joined []metricRow, conflicts int) {
	slices.SortStableFunc(rows, func(a, b metricRow) int { return cmp.Compare(a.time, b.time) })
	for _, row := range rows {
		if len(joined) == 0 || joined[len(joined)-1].time != row.time {
			joined = append(joined, row)
			continue
		}
		held := joined[len(joined)-1].values
		for i, v := range row.values {
			if math.IsNaN(v) {
				continue
			}
			if !math.IsNaN(held[i]) && held[i] != v {
				conflicts++
			}
			held[i] = v
		}
	}
	return joined, conflicts
}

// fill turns rows into series. Those with no gap share one slice of times.
func fill(series []telemetry.Series, rows []metricRow) {
	times := make([]int64, len(rows))
	for r, row := range rows {
		times[r] = row.time
	}
	for i := range series {
		s := &series[i]
		s.Times, s.Values = times, make([]float64, len(rows))
		for r, row := range rows {
			s.Values[r] = row.values[i]
		}
		if !slices.ContainsFunc(s.Values, math.IsNaN) {
			continue
		}
		s.Times = nil
		for r, v := range s.Values {
			if !math.IsNaN(v) {
				s.Times = append(s.Times, times[r])
			}
		}
		s.Values = slices.DeleteFunc(s.Values, math.IsNaN)
	}
}
