//go:build bench

package console

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/store/storetest"
)

const stored = 100_000

// fill stores ended incidents, over 500 services and 20 environments, each with three events and one in ten with like's brief.
func fill(b *testing.B, s *server, like *incident.Incident) {
	random, ctx := rand.New(rand.NewPCG(1, 1)), b.Context()
	names := []string{"HighErrorRate", "HighLatency", "TargetDown", "DiskFull", "PodCrashLooping"}
	for batch := range stored / 1000 {
		require.NoError(b, s.Store.Write(ctx, func(tx *store.Tx) error {
			for i := range 1000 {
				inc := *like
				service := fmt.Sprintf("worker-%03d", random.IntN(500))
				inc.Services, inc.Title = []string{service, "frontend"}, names[random.IntN(len(names))]+" on "+service+" and frontend"
				inc.Environment.Name = fmt.Sprintf("region-%02d", random.IntN(20))
				inc.Severity = []alert.Severity{alert.Critical, alert.Warning}[random.IntN(2)]
				inc.OpenedAt = like.OpenedAt.Add(-time.Duration(stored-batch*1000-i) * 10 * time.Minute)
				inc.State, inc.Outcome, inc.EndedAt, inc.ClosedAt = incident.Done, incident.Verified, inc.OpenedAt.Add(time.Minute), inc.OpenedAt.Add(time.Minute)
				if i%10 > 0 {
					inc.Brief, inc.Proposal = nil, nil
				}
				record, err := tx.NewIncident(ctx, &inc)
				if err != nil {
					return err
				}
				record.Events = slices.Repeat([]incident.Event{{At: inc.OpenedAt, Kind: incident.ToolCalled, Text: inc.Title}}, 3)
				if err := tx.Save(ctx, record); err != nil {
					return err
				}
			}
			return nil
		}))
	}
}

// BenchmarkPages times whole pages over HTTP, signed in, with 100,000 incidents stored.
func BenchmarkPages(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkPages(b, "") })
	b.Run("postgres", func(b *testing.B) { benchmarkPages(b, storetest.Postgres(b)(b).DatabaseURL) })
}

func benchmarkPages(b *testing.B, database string) {
	world := simulate(b, func(o *app.Options) { o.Config.DatabaseURL = secret.Value(database) })
	s, usual := world.server, world.play("bad-deploy", "prod")
	fill(b, s, s.incident(usual))
	s.restart(func(o *app.Options) { o.Source, o.Inventory = s.shop, s.shop })
	storm := s.flood()
	if _, pool := s.Store.Handles(); pool != nil {
		_, err := pool.Exec(b.Context(), "VACUUM ANALYZE") // Autovacuum would have, had they come over two years.
		require.NoError(b, err)
	}
	v := s.signIn(approverToken)
	for _, c := range [][2]string{
		{"list", "/"}, {"page-100", "/?page=100"}, {"open", "/?tab=open"},
		{"common-filter", "/?state=done&severity=critical"}, {"empty-filter", "/?severity=info"},
		{"common-word", "/?q=frontend"}, {"rare-words", "/?q=worker-123+region-07"}, {"absent-word", "/?q=nowhere"}, {"absent-letters", "/?q=zq"},
		{"word-and-filter", "/?q=diskfull&severity=warning"}, {"just-over-a-page", "/?q=worker-123&severity=critical"},
		{"audit", "/audit"}, {"audit-people", "/audit?people=1"}, {"health", "/health"},
		{"incident", "/incidents/" + usual.String()}, {"storm", "/incidents/" + storm.String()}, {"storm-alerts", "/incidents/" + storm.String() + "/alerts"},
	} {
		b.Run(c[0], func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				require.Equal(b, http.StatusOK, v.get(c[1]).StatusCode)
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*95/100].Seconds()*1000, "p95-ms")
		})
	}
}
