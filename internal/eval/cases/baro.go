package cases

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

// baro ranks services as the scorer of BARO does (Pham, Ha and Zhang, FSE 2024): by a metric's largest
// value after the alert, less its earlier median, over its earlier interquartile range. It is given the
// alert's time, as the engine is, instead of detecting one. Metrics that are constant on either side
// are left out, and a range of zero counts as one.
func baro(s *snapshot.Snapshot) []string {
	scores := map[string]float64{}
	for _, series := range s.Data.Series {
		split, _ := slices.BinarySearch(series.Times, s.Alerts[0].StartsAt.UnixMilli())
		before, after := slices.Sorted(slices.Values(series.Values[:split])), series.Values[split:]
		if len(before) == 0 || len(after) == 0 || before[0] == before[len(before)-1] || slices.Min(after) == slices.Max(after) {
			continue
		}
		quantile := func(q float64) float64 { return stat.Quantile(q, stat.LinInterp, before, nil) }
		score := (slices.Max(after) - quantile(0.5)) / cmp.Or(quantile(0.75)-quantile(0.25), 1)
		if held, ok := scores[series.Service]; !math.IsNaN(score) && (!ok || score > held) {
			scores[series.Service] = score
		}
	}
	ranking := make([]string, 0, len(scores))
	for service := range scores {
		ranking = append(ranking, service)
	}
	slices.SortFunc(ranking, func(a, b string) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
	return ranking
}
