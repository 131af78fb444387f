package memory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
)

func TestEpisodeConfirmsOnlyWhatWasShown(t *testing.T) {
	r := setup(t)
	leak := seen(cartSigns, suspect("cart", brief.Memory, 0.8), suspect("redis", brief.CPU, 0.1))
	revised := leak.restarted(incident.Verified)
	revised.Proposal.Service = "redis"
	unbriefed := leak.ended(incident.SelfHealed)
	unbriefed.Brief = nil

	for gist, c := range map[string]struct {
		inc *incident.Incident
		by  memory.Confirmation
	}{
		"out of memory in cart, restart verified":                                  {leak.restarted(incident.Verified), memory.ByFix},
		"CPU saturation in redis, restart verified":                                {revised, memory.ByFix},
		"suspected out of memory in cart, restart failed":                          {leak.restarted(incident.Failed), ""},
		"suspected out of memory in cart, restart rejected":                        {closed(leak.restarted(incident.Rejected), "", ""), ""},
		"suspected out of memory in cart, restart not approved in time":            {leak.restarted(incident.Expired), ""},
		"unknown cause, recovered by itself":                                       {unbriefed, ""},
		"disk in redis as recorded by a person, restart of cart failed":            {closed(leak.restarted(incident.Failed), "redis", brief.Disk), memory.ByPerson},
		"unknown cause in cart as recorded by a person, escalated with no fix":     {leak.blamed("cart", ""), memory.ByPerson},
		"disk as recorded by a person, escalated with no fix":                      {leak.blamed("", brief.Disk), memory.ByPerson},
		"load in cart as recorded by a person, restart verified":                   {closed(leak.restarted(incident.Verified), "", brief.Load), memory.ByPerson},
		"unknown cause in redis as recorded by a person, restart of cart verified": {closed(leak.restarted(incident.Verified), "redis", ""), memory.ByPerson},
	} {
		e := r.Episode(c.inc)
		require.Equal(t, gist, e.Gist())
		require.Equal(t, c.by, e.ConfirmedBy, gist)
		require.True(t, e.Recallable(), gist)
	}
}

func TestAnAlertStormMakesASmallEpisode(t *testing.T) {
	storm := seen(cartSigns)
	for i := range 10_000 {
		storm.alerts = append(storm.alerts, alert.Alert{Service: fmt.Sprint("s", i), Name: strings.Repeat("é", 500)})
	}
	signs := setup(t).Episode(storm.ended(incident.NoRunbook)).Symptoms.Alerts
	require.Len(t, signs, 40)
	require.Equal(t, strings.Repeat("é", 60), signs[39].Name)
}

// Stored vectors are compared with new ones, so the scheme may change only together with its name.
func TestTheLocalEmbedderIsStable(t *testing.T) {
	e := setup(t).Episode(seen(cartSigns).ended(incident.NoRunbook)).Embedding
	require.Equal(t, "local/1 4fa91cbc630744078464c20c1345c20a", fmt.Sprintf("%s %x", e.Embedder, e.Vector[:16]))
}
