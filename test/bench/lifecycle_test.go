//go:build bench

package bench

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/segmentio/encoding/json"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/test/programs"
)

var (
	incidents = flag.Int("incidents", 1000, "incidents to take through the whole lifecycle")
	parked    = flag.Int("parked", 10_000, "incidents to park")
)

// clients is how many requests are under way at once, which is also the baseline's own limit.
const clients = 32

// engine takes numbered incidents to the approval, and from there to the end.
type engine interface {
	park(from, to int)
	finish(from, to int)
	PID() int
	Stop()
}

type ours struct {
	server
	b *testing.B
	// cards is the card file, where a person would read the proposals and the endings.
	cards  *bufio.Reader
	hashes map[incident.ID]string
}

func startOurs(b *testing.B, databaseURL string) engine {
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = clients
	s := startServer(b, databaseURL)
	file, err := os.OpenFile(filepath.Join(s.dataDir, app.CardFile), os.O_CREATE|os.O_RDONLY, 0o600)
	require.NoError(b, err)
	b.Cleanup(func() { file.Close() })
	return &ours{server: s, b: b, cards: bufio.NewReader(file), hashes: map[incident.ID]string{}}
}

func (s server) post(path, body string) error {
	req, err := http.NewRequest(http.MethodPost, s.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := client.Client{Token: programs.APIToken}.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, answer)
	}
	return err
}

func inParallel(b *testing.B, limit, from, to int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(limit)
	for i := from; i < to; i++ {
		group.Go(func() error { return do(i) })
	}
	require.NoError(b, group.Wait())
}

// awaitCards reads on until n cards have shown state.
func (o *ours) awaitCards(n int, state incident.State) {
	var line []byte
	for deadline := time.Now().Add(20 * time.Minute); n > 0; {
		more, err := o.cards.ReadBytes('\n')
		if line = append(line, more...); err != nil {
			require.True(o.b, time.Now().Before(deadline), "%d cards never came", n)
			time.Sleep(5 * time.Millisecond)
			continue
		}
		// It shares the cores with what it measures, so it reads no more than it needs.
		var event struct {
			Card struct {
				Incident incident.ID
				State    incident.State
				Proposal struct{ Hash string }
			}
		}
		require.NoError(o.b, json.Unmarshal(line, &event))
		require.NotEqual(o.b, incident.Escalated, event.Card.State, "%s", line)
		if line = nil; event.Card.State == state {
			o.hashes[event.Card.Incident] = event.Card.Proposal.Hash
			n--
		}
	}
}

func (o *ours) park(from, to int) {
	inParallel(o.b, clients, from, to, func(i int) error {
		return o.post("/alerts/alertmanager", fmt.Sprintf(`{"alerts":[{"labels":{"alertname":"HighErrorRate","service":"payment","env":"site-%d"}}]}`, i))
	})
	o.awaitCards(to-from, incident.AwaitingApproval)
}

func (o *ours) finish(from, to int) {
	inParallel(o.b, clients, from, to, func(i int) error {
		id := incident.ID(i + 1)
		return o.post("/api/v1/incidents/"+id.String()+"/approve", `{"proposal_hash":"`+o.hashes[id]+`"}`)
	})
	o.awaitCards(to-from, incident.Done)
}

type baseline struct {
	*programs.Process
	b   *testing.B
	in  io.Writer
	out *bufio.Scanner
}

// baselineDir is a copy of the shared baseline with its packages installed.
func baselineDir(b *testing.B) string {
	dir := b.TempDir()
	require.NoError(b, os.CopyFS(dir, os.DirFS(filepath.Join(programs.Shared(b), "baselines", "langgraph"))))
	install := exec.Command(programs.Find(b, "npm"), "install", "--silent", "--prefer-offline")
	install.Dir = dir
	out, err := install.CombinedOutput()
	require.NoError(b, err, string(out))
	return dir
}

func startBaseline(b *testing.B, databaseURL string) engine {
	cmd := exec.Command(programs.Find(b, "node"), "baseline.mjs")
	cmd.Dir, cmd.Env = baselineDir(b), append(os.Environ(), "DB="+databaseURL)
	in, err := cmd.StdinPipe()
	require.NoError(b, err)
	out, err := cmd.StdoutPipe()
	require.NoError(b, err)
	l := &baseline{programs.Start(b, cmd), b, in, bufio.NewScanner(out)}
	require.True(b, l.out.Scan())
	return l
}

func (l *baseline) each(from, to int, command, answer string) {
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := from; i < to; i++ {
			fmt.Fprintln(l.in, command, i)
		}
	})
	for range to - from {
		require.True(l.b, l.out.Scan())
		require.True(l.b, strings.HasPrefix(l.out.Text(), answer), l.out.Text())
	}
}

func (l *baseline) park(from, to int)   { l.each(from, to, "start", "parked") }
func (l *baseline) finish(from, to int) { l.each(from, to, "approve", "done") }

// compare measures both engines, one after the other on one PostgreSQL, and reports ours over theirs.
func compare(b *testing.B, unit string, measure func(name string, e engine, pg *programs.Postgres) float64) {
	pg := programs.StartPostgres(b)
	run := func(name string, start func(*testing.B, string) engine) float64 {
		e := start(b, pg.NewDatabase(b))
		defer e.Stop()
		figure := measure(name, e, pg)
		b.ReportMetric(figure, name+"-"+unit)
		return figure
	}
	b.ReportMetric(run("agent99", startOurs)/run("langgraph", startBaseline), "ratio")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkThroughput(b *testing.B) {
	compare(b, "incidents/s", func(name string, e engine, pg *programs.Postgres) float64 {
		const warm = 200
		e.park(0, warm)
		e.finish(0, warm)
		start, cpu := time.Now(), cpuSeconds(b, e.PID())
		databaseCPU := cpuSeconds(b, pg.PID())
		e.park(warm, warm+*incidents)
		e.finish(warm, warm+*incidents)
		took := time.Since(start)
		b.ReportMetric(1000*(cpuSeconds(b, pg.PID())-databaseCPU)/float64(*incidents), name+"-postgres-cpu-ms/incident")
		b.ReportMetric(1000*(cpuSeconds(b, e.PID())-cpu)/float64(*incidents), name+"-cpu-ms/incident")
		return float64(*incidents) / took.Seconds()
	})
}

func BenchmarkParked(b *testing.B) {
	compare(b, "MB", func(name string, e engine, _ *programs.Postgres) float64 {
		const idle = 150 * time.Second // Both runtimes collect garbage by then.
		e.park(0, *parked)
		resident, cpu := memoryMB(b, e.PID(), "VmRSS"), cpuSeconds(b, e.PID())
		b.ReportMetric(memoryMB(b, e.PID(), "RssAnon"), name+"-private-MB")
		time.Sleep(idle)
		b.ReportMetric(100*(cpuSeconds(b, e.PID())-cpu)/idle.Seconds(), name+"-idle-cpu-%")
		b.ReportMetric(memoryMB(b, e.PID(), "VmRSS"), name+"-idle-MB")
		b.ReportMetric(memoryMB(b, e.PID(), "RssAnon"), name+"-idle-private-MB")
		return resident
	})
}

// BenchmarkStorm sends alerts with one cause in batches of 100, from four senders.
func BenchmarkStorm(b *testing.B) {
	pg := programs.StartPostgres(b)
	for _, store := range []string{"sqlite", "postgres"} {
		for _, alerts := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", store, alerts), func(b *testing.B) {
				var databaseURL string
				if store == "postgres" {
					databaseURL = pg.NewDatabase(b)
				}
				storm(b, startServer(b, databaseURL), alerts)
			})
		}
	}
}

func storm(b *testing.B, s server, alerts int) {
	bodies := make([]string, alerts/100)
	for batch := range bodies {
		members := make([]string, 100)
		for i := range members {
			n := batch*100 + i
			members[i] = fmt.Sprintf(`{"status":"firing","fingerprint":"%016x","startsAt":%q,"generatorURL":"http://prometheus.test/graph?g0.expr=errors",`+
				`"labels":{"alertname":"HighErrorRate","env":"storm","service":"service-%d","pod":"pod-%d","severity":"critical"},`+
				`"annotations":{"summary":"over 5%% of requests fail"}}`, n, time.Now().Format(time.RFC3339), n*stormServices/alerts, n)
		}
		bodies[batch] = `{"version":"4","alerts":[` + strings.Join(members, ",") + `]}`
	}
	start := time.Now()
	inParallel(b, 4, 0, len(bodies), func(i int) error { return s.post("/alerts/alertmanager", bodies[i]) })
	b.ReportMetric(float64(alerts)/time.Since(start).Seconds(), "alerts/s")
	b.ReportMetric(0, "ns/op")

	time.Sleep(35 * time.Second) // For the last investigation that the storm asked for.
	c := client.Client{URL: s.url, Token: programs.APIToken}
	list, err := client.Get[api.IncidentList](b.Context(), c, "/incidents")
	require.NoError(b, err)
	require.Equal(b, 1, list.Total)
	inc, err := client.Get[incident.Incident](b.Context(), c, "/incidents/1")
	require.NoError(b, err)
	require.Equal(b, alerts, inc.AlertCount)
	cards, err := os.ReadFile(filepath.Join(s.dataDir, app.CardFile))
	require.NoError(b, err)
	b.ReportMetric(float64(strings.Count(string(cards), "\n")), "cards")
	b.ReportMetric(float64(inc.Investigations), "investigations")
}
