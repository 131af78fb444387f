package investigate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

// baselineCalls is what reading the day before can cost: a source may first have to learn what ran then.
const baselineCalls = 2

// baseline reads the alerting services' latency and errors at the same time on the day before, as one
// more point of each held series. It has no range, since nothing else is known of the time in between.
func (v *Investigator) baseline(ctx context.Context, q telemetry.Query, held []telemetry.Series) *telemetry.Data {
	const day = 24 * time.Hour
	q.Range = telemetry.Range{From: q.Range.From.Add(-day), To: q.Range.To.Add(-day)}
	start := time.Now()
	health, err := v.source.Health(ctx, q)
	if errors.Is(err, telemetry.ErrUnsupported) {
		return nil
	}
	out := &telemetry.Data{}
	for _, s := range held {
		h := health[s.Service]
		level, known := map[string]float64{telemetry.LatencyP99: h.P99, telemetry.ErrorRatio: h.ErrorRate()}[s.Metric]
		if known && s.Peer == "" && h.Requests > 0 {
			s.Times, s.Values = []int64{q.Range.To.UnixMilli()}, []float64{level}
			out.Series = append(out.Series, s)
		}
	}
	call := telemetry.Call{
		Tool: "health", Purpose: "requests of " + strings.Join(q.Services, ", ") + " on the day before",
		Result: fmt.Sprintf("%d found", len(out.Series)), Took: time.Since(start),
	}
	return recorded(out, call, err)
}
