package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/health"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show how a running server is doing: its parts, its outbox and its objectives", Args: cobra.NoArgs}
	return remote(cmd, func(c client.Client, _ []string) (health.Report, error) {
		return client.Get[health.Report](cmd.Context(), c, "/status")
	}, printStatus)
}

func printStatus(w io.Writer, r health.Report) error {
	if err := printFindings(w, r.Parts); err != nil {
		return err
	}
	s := r.Stats
	rows := [][]string{
		{}, {"Incidents in 30 days", fmt.Sprint(s.Incidents)},
		{"Got a brief", fmt.Sprintf("%d of %d", s.Briefed, s.Due)},
		{"Remediations verified", fmt.Sprintf("%d of %d", s.Verified, s.Remediated)},
		{"Top hypothesis right", fmt.Sprintf("%d of %d", s.LeadRight, s.LeadKnown)},
	}
	if s.Verified > 0 {
		rows = append(rows, []string{"Median MTTR", (time.Duration(s.MedianMTTRSeconds) * time.Second).String()})
	}
	rows = append(rows, []string{"Model tokens today", fmt.Sprint(r.TokensToday)}, []string{"Outbox depth", fmt.Sprint(r.OutboxDepth)})
	for _, t := range r.Failing {
		rows = append(rows, []string{"Failing", fmt.Sprintf("%s of %s, %d times: %s", t.Kind, t.Incident, t.Failures, t.Error)})
	}
	for _, x := range r.Rejections {
		rows = append(rows, []string{"Rejected webhooks", fmt.Sprintf("%d from %s (%s), last at %s: %s", x.Total, x.Sender, x.Reason, x.LastAt.Format(time.RFC3339), x.Detail)})
	}
	return table(w, rows)
}
