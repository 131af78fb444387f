package postmortem

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
)

func TestOutsideTextStaysText(t *testing.T) {
	const hostile = "<script>x</script> ![a](http://evil.test/a.png) www.evil.test a@evil.test | cell\n# heading"
	inc := &incident.Incident{
		Summary:    incident.Summary{ID: 7, Title: hostile, Outcome: incident.Rejected, AlertCount: 1},
		Escalation: hostile,
		Alerts:     []incident.Member{{Alert: alert.Alert{Name: hostile, Service: hostile, Link: "javascript:x"}, Reason: hostile}},
		Brief: &brief.Brief{
			Summary: hostile, BlindSpots: []string{hostile}, BlastRadius: []string{hostile},
			Hypotheses: []brief.Hypothesis{{Service: hostile, Statement: hostile, Supporting: []string{"E1"}}},
			Evidence:   []brief.Evidence{{ID: "E1", Text: hostile, Link: "https://source.test/?q=a) ![b](c"}},
		},
		Proposal: &runbook.Proposal{Plan: runbook.Plan{Action: hostile}},
		Decision: &incident.Decision{By: incident.Actor{Name: hostile}, Reason: hostile},
		Closure:  &incident.Closure{Service: hostile, Note: hostile},
	}
	text, err := Write(inc, []incident.Event{{Text: hostile}})
	require.NoError(t, err)

	var page bytes.Buffer
	require.NoError(t, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(text), &page))
	require.NotContains(t, page.String(), "<script")
	require.NotContains(t, page.String(), "<img")
	require.Equal(t, 1, strings.Count(page.String(), "<h1"))
	require.Equal(t, 1, strings.Count(page.String(), "<a "), "only the link into the source")
}

func TestALongTimelineKeepsBothEnds(t *testing.T) {
	events := make([]incident.Event, 500)
	for i := range events {
		events[i] = incident.Event{At: time.Unix(int64(i), 0), Kind: incident.AlertJoined, Text: "joined"}
	}
	events[0].Text, events[499].Text = "the first", "the last"
	text, err := Write(&incident.Incident{}, events)
	require.NoError(t, err)
	for _, want := range []string{"the first", "440 entries are left out", "the last"} {
		require.Contains(t, text, want)
	}
}
