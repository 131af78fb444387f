package snapshot

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/telemetry"
)

const (
	alertJSON = `{"time": 1772373660, "service": "web", "metric": "latency"}`
	metrics   = "time,cart|cpu,web->cart|latency\n1772373600,0.5,\n1772373660,1.5,2\n"
	spans     = "trace_id,span_id,parent_id,service,operation,start_us,duration_us,status\nt,1,,web,page,1772373660000000,3000,\nt,2,1,cart,get,1772373660001000,1000,ERROR\n"
)

func folder(t testing.TB, files ...string) string {
	dir := t.TempDir()
	files = append([]string{"alert.json", alertJSON}, files...)
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	return dir
}

func read(t *testing.T, files ...string) *Snapshot {
	s, err := Read(folder(t, files...))
	require.NoError(t, err)
	return s
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestRead(t *testing.T) {
	s := read(t, "metrics.csv.gz", gzipped(metrics), "spans.csv", spans, "metric.csv", "",
		"logs.csv", "time,service,message\n1772373661.5,cart,\"ERROR lost, order 7\"\n",
		"changes.csv", "time,service,kind,description\n2026-03-01T15:00:30+01:00,cart,Deploy,v2\n")
	d := s.Data
	require.Equal(t, []alert.Alert{{Name: "latency", Service: "web", Status: alert.Firing, StartsAt: time.Unix(1772373660, 0).UTC()}}, s.Alerts)
	require.Equal(t, []float64{0.5, 1.5}, d.Series[0].Values)
	require.Equal(t, "cart", d.Series[1].Peer)
	require.Equal(t, []int64{1772373660000}, d.Series[1].Times)
	require.Equal(t, 1, d.Operations[0].Buckets[0].OwnErrors)
	require.Equal(t, "ERROR lost, order <*>", d.Logs[0].Template)
	require.Equal(t, time.Unix(1772373630, 0).UTC(), d.Changes[0].Time)
	require.Equal(t, []string{"metric.csv was not read: a snapshot has no file of that name."}, d.BlindSpots)
	edges, err := s.Dependencies(t.Context(), telemetry.Query{})
	require.NoError(t, err)
	require.Equal(t, []telemetry.Edge{{Caller: "web", Callee: "cart"}}, edges)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(metrics, ",", "\t"))
	require.NoError(t, err)
	want := read(t, "metrics.csv", metrics).Data
	for name, text := range map[string]string{
		"Excel":         "\ufeff" + strings.ReplaceAll(metrics, "\n", "\r\n"),
		"Macintosh":     strings.ReplaceAll(metrics, "\n", "\r"),
		"Unicode text":  utf16,
		"decimal comma": strings.NewReplacer(",", ";", ".", ",").Replace(metrics),
		"title":         "Outage of 1 March, by time\n\n" + metrics + ",,\n\n",
		"header case":   strings.Replace(metrics, "time", " Timestamp ", 1),
		"dates":         strings.NewReplacer("1772373600", "2026-03-01 14:00:00", "1772373660", "1772373660000").Replace(metrics),
		"newest first":  "cart|cpu,time,web->cart|latency\n1.5,1772373660,2\n50%,1772373600,N/A\n",
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, want, read(t, "metrics.csv", text).Data) })
	}
}

func TestWhatWasNotReadIsABlindSpot(t *testing.T) {
	s := read(t, "metrics.csv", "time,cart|cpu,Remarks\n1,2,looks odd\n", "logs.csv", "", "edges.csv", "caller,callee\n")
	require.Equal(t, []string{
		"Columns of metrics.csv that are not named service|metric were not read: Remarks.", "logs.csv holds no rows.", "edges.csv holds no rows.",
	}, s.Data.BlindSpots)
}

func TestOneServiceSpeltTwoWays(t *testing.T) {
	s := read(t, "metrics.csv", "time,café|cpu,db|cpu,DB|cpu\n1,2,3,4\n", "edges.csv", "caller,callee\nWeb,Cafe\u0301\nweb,DB\n")
	require.Equal(t, []telemetry.Edge{{Caller: "Web", Callee: "café"}, {Caller: "Web", Callee: "DB"}}, s.Data.Edges)
	require.Equal(t, "Web", s.Alerts[0].Service)
}

func TestBadInputNamesTheCause(t *testing.T) {
	for want, files := range map[string][]string{
		"the time is missing":                {"alert.json", "{}"},
		"not a JSON object":                  {"alert.json", "time: 1"},
		`line 3, column "a|b": "12 ms"`:      {"metrics.csv", "title\ntime,a|b\n1,12 ms\n"},
		`"01/02/2026 14:00" is not a time`:   {"metrics.csv", "time,a|b\n01/02/2026 14:00,1\n"},
		"rounded by a spreadsheet":           {"metrics.csv", "time,a|b\n1.77237E+09,1\n"},
		"both commas and points":             {"metrics.csv", "time;a|b\n1;0,5\n2;1.234\n"},
		"is not named service|metric":        {"metrics.csv", "time,cpu\n1,1\n"},
		"two columns are named":              {"metrics.csv", "time,a|b,a|b\n1,1,2\n"},
		"remove one":                         {"metrics.csv", metrics, "metrics.csv.gz", gzipped(metrics)},
		"unexpected EOF":                     {"metrics.csv.gz", gzipped(metrics)[:40]},
		"no header row with the columns":     {"edges.csv", "web,cart\n"},
		"4 cells under 3 columns":            {"logs.csv", "time,service,message\n1,cart,lost, order\n"},
		"a row is longer than":               {"logs.csv.gz", gzipped("time,service,message\n1,cart,\"" + strings.Repeat("a", 2*maxRowBytes))},
		`column "duration_us": "-1"`:         {"spans.csv", strings.Replace(spans, "3000", "-1", 1)},
		`column "callee": the cell is empty`: {"edges.csv", "caller,callee\nweb,\n"},
	} {
		_, err := Read(folder(t, files...))
		require.ErrorContains(t, err, want)
	}
	_, err := Read(t.TempDir())
	require.ErrorContains(t, err, "needs an alert.json")
}

func TestWrite(t *testing.T) {
	const formula = `=HYPERLINK("x")`
	at := time.UnixMilli(1772373660123).UTC()
	alerts := []alert.Alert{{Name: "Slow", Service: "web", StartsAt: at}, {Name: "Gone", Service: "cart", NoData: true, StartsAt: at}}
	d := &telemetry.Data{
		Source: "the snapshot", Range: telemetry.Range{From: at.Add(-time.Hour), To: at},
		Series: []telemetry.Series{
			{Service: "@web", Peer: "cart", Metric: "a|b", Times: []int64{1000, 3000}, Values: []float64{1.0 / 3, 2}},
			{Service: "cart", Metric: "cpu", Times: []int64{2000}, Values: []float64{1e21}},
		},
		Edges:      []telemetry.Edge{{Caller: "'web", Callee: "+cart"}},
		Operations: []telemetry.Operation{{Service: "web", Name: formula, Peer: "cart", Step: 1000, Buckets: []telemetry.SpanBucket{{Time: 1000, Count: 5, Errors: 2, OwnErrors: 1, Duration: 0.3, Self: 0.1, Children: 4}}}},
		Logs:       []telemetry.LogPattern{{Service: "cart", Template: formula, Example: "-1,\n\"two\"", Error: true, Step: 1000, Buckets: []telemetry.LogBucket{{Time: 1000, Count: 3}}}},
		Changes:    []telemetry.Change{{Time: at, Service: "cart", Kind: telemetry.ConfigChange, Description: formula}},
		Workloads:  []telemetry.Workload{{Service: "cart", Condition: telemetry.OOMKilled, Since: at, Host: "n1", Detail: formula}},
		BlindSpots: []string{"No logs of web."},
	}
	dir := filepath.Join(t.TempDir(), "export")
	require.NoError(t, Write(dir, alerts, d))
	require.ErrorContains(t, Write(dir, alerts, d), "is not empty")

	s, err := Read(dir)
	require.NoError(t, err)
	got := s.Data
	for _, origin := range []*telemetry.Origin{&got.Series[0].Origin, &got.Series[1].Origin, &got.Operations[0].Origin, &got.Logs[0].Origin, &got.Changes[0].Origin, &got.Workloads[0].Origin} {
		*origin = telemetry.Origin{}
	}
	require.Equal(t, &Snapshot{alerts, d}, s)

	paths, _ := filepath.Glob(filepath.Join(dir, "*.csv"))
	require.Len(t, paths, 6)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		require.NoError(t, err)
		for _, row := range rows {
			for _, cell := range row {
				require.NotRegexp(t, `^[=+@-]`, cell)
			}
		}
	}
}

func FuzzTables(f *testing.F) {
	for _, text := range []string{metrics, spans, "time;service;message\n1,5;a;b\n", "caller\tcallee\na\tb\n", "service,condition\na,paused\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, file := range files(grid{}) {
			var d telemetry.Data
			table, _ := newTable(file.name, strings.NewReader(text), file.required)
			if table == nil || file.read(table, &d) != nil {
				continue
			}
			extent(&d, time.Time{})
			for _, s := range d.Series {
				require.IsIncreasing(t, s.Times)
				require.Len(t, s.Values, len(s.Times))
			}
		}
	})
}

func FuzzAlert(f *testing.F) {
	f.Add(alertJSON)
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseAlert(strings.NewReader(text)); err == nil {
			require.NotEmpty(t, s.Alerts)
		}
	})
}
