package incident

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

var start = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

// partition groups one batch, and returns the sorted names in each incident.
func partition(edges []telemetry.Edge, alerts []alert.Alert) [][]string {
	g, always := NewGrouper(NewGraph(edges), 10*time.Minute), func(_ ID, _ alert.Alert, near bool) bool { return near }
	var incidents [][]string
	for _, a := range g.Order(alerts, always) {
		id := ID(len(incidents))
		if links := g.Links(a, always); len(links) > 0 {
			id = links[0].Incident
		} else {
			incidents = append(incidents, nil)
		}
		g.Place(a, id)
		incidents[id] = append(incidents[id], a.Name)
	}
	for _, names := range incidents {
		slices.Sort(names)
	}
	slices.SortFunc(incidents, slices.Compare)
	return incidents
}

func on(group string, services ...string) (alerts []alert.Alert) {
	for _, service := range services {
		alerts = append(alerts, alert.Alert{Name: service, Service: service, Group: group, StartsAt: start})
	}
	return alerts
}

func TestGrouping(t *testing.T) {
	shop := []telemetry.Edge{
		{Caller: "web", Callee: "cart"}, {Caller: "web", Callee: "ads"}, {Caller: "web", Callee: "users"},
		{Caller: "cart", Callee: "redis"}, {Caller: "users", Callee: "redis"},
	}
	for name, c := range map[string]struct {
		edges  []telemetry.Edge
		alerts []alert.Alert
		want   [][]string
	}{
		"through a service that is not alerting":   {shop, on("", "web", "redis"), [][]string{{"redis", "web"}}},
		"on a shared dependency":                   {shop, on("", "cart", "users"), [][]string{{"cart", "users"}}},
		"not on a shared caller alone":             {shop, on("", "cart", "ads"), [][]string{{"ads"}, {"cart"}}},
		"not by group where the graph knows":       {shop, on("rule", "cart", "ads"), [][]string{{"ads"}, {"cart"}}},
		"by group with no graph":                   {nil, on("rule", "cart", "ads"), [][]string{{"ads", "cart"}}},
		"by group for a service outside of it":     {shop, on("rule", "cart", "node"), [][]string{{"cart", "node"}}},
		"not with no graph and no common group":    {nil, append(on("a", "cart"), on("b", "ads")...), [][]string{{"ads"}, {"cart"}}},
		"never the agent with what it is watching": {nil, on("rule", "cart", telemetry.OwnService), [][]string{{telemetry.OwnService}, {"cart"}}},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, partition(c.edges, c.alerts)) })
	}
}

func TestTheOrderOfABatchDoesNotMatter(t *testing.T) {
	service := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f", "g", "h"})
	rapid.Check(t, func(t *rapid.T) {
		edges := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) telemetry.Edge {
			return telemetry.Edge{Caller: service.Draw(t, "caller"), Callee: service.Draw(t, "callee")}
		}), 0, 6).Draw(t, "edges")
		alerts := make([]alert.Alert, rapid.IntRange(1, 10).Draw(t, "n"))
		for i := range alerts {
			group := rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "group")
			alerts[i] = alert.Alert{Name: fmt.Sprint(i), Service: service.Draw(t, "service"), Group: group, StartsAt: start}
		}
		got := partition(edges, alerts)
		require.Len(t, slices.Concat(got...), len(alerts))
		require.Equal(t, got, partition(edges, rapid.Permutation(alerts).Draw(t, "order")))
	})
}

func TestInterpret(t *testing.T) {
	firing := alert.Alert{Status: alert.Firing, StartsAt: start}
	restarted := alert.Alert{Status: alert.Firing, StartsAt: start.Add(10 * time.Minute)}
	resolve := alert.Alert{Status: alert.Resolved, StartsAt: start, EndsAt: start.Add(5 * time.Minute)}
	now := start.Add(20 * time.Minute)
	open, closed := Summary{}, Summary{ClosedAt: now, Outcome: ClosedEarly}

	require.Equal(t, Restart, open.Interpret(Member{Alert: firing}, restarted, now))
	require.Equal(t, Resolve, open.Interpret(Member{Alert: firing}, resolve, now))
	require.Equal(t, Repeat, open.Interpret(Member{Alert: restarted}, resolve, now), "the resolve of an earlier firing")
	require.Equal(t, Refire, open.Interpret(Member{Alert: resolve, ResolvedAt: now}, restarted, now))
	require.Equal(t, Repeat, closed.Interpret(Member{Alert: firing}, firing, now.Add(24*time.Hour)), "a person closed this firing")
	require.Equal(t, Recurrence, closed.Interpret(Member{Alert: firing}, restarted, now))
	require.Equal(t, Recurrence, closed.Interpret(Member{Alert: resolve, ResolvedAt: start}, firing, now), "it was resolved by a time-out")
}

func TestNoStateSkipsTheApproval(t *testing.T) {
	for _, from := range States {
		inc := Incident{Summary: Summary{State: from}}
		require.Equal(t, from == AwaitingApproval, inc.Move(Remediate) == nil, from)
	}
}

func TestAServiceInTheBlastRadiusJoins(t *testing.T) {
	inc := Incident{Summary: Summary{ID: 7, Services: []string{"cart"}}}
	inc.Brief = &brief.Brief{Verdict: brief.Likely, Onset: start, BlastRadius: []string{"cart", "ads"}, Hypotheses: []brief.Hypothesis{{Service: "batch"}}}
	inc.Lead = LeadOf(inc.Brief)
	g := NewGrouper(Graph{}, time.Minute)
	g.Load(inc.Affected(start))
	for service, links := range map[string]int{"ads": 1, "batch": 1, "mail": 0} {
		require.Len(t, g.Links(on("", service)[0], func(_ ID, _ alert.Alert, near bool) bool { return near }), links, service)
	}
}
