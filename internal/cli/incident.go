package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
)

func newIncident() *cobra.Command {
	return group("incident", "Read and decide the incidents of a running server",
		newIncidentList(), newIncidentShow(), newDecision(true), newDecision(false), newIncidentAsk(), newIncidentClose(),
		newIncidentExport(), newIncidentPostmortem(), newIncidentInvestigate(), newIncidentRetry())
}

func incidentPath(id string) string { return "/incidents/" + url.PathEscape(id) }

func newIncidentList() *cobra.Command {
	cmd := &cobra.Command{Use: "list [WORD...]", Short: "List incidents, with those that need a person first"}
	state := cmd.Flags().String("state", "", "only this state, such as awaiting_approval")
	open := cmd.Flags().Bool("open", false, "only incidents that still take alerts")
	limit := cmd.Flags().Int("limit", 50, "how many to list")
	offset := cmd.Flags().Int("offset", 0, "how many to pass over")
	return remote(cmd, func(c client.Client, words []string) (api.IncidentList, error) {
		query := url.Values{
			"state": {*state}, "open": {strconv.FormatBool(*open)}, "q": {strings.Join(words, " ")},
			"limit": {strconv.Itoa(*limit)}, "offset": {strconv.Itoa(*offset)},
		}
		return client.Get[api.IncidentList](cmd.Context(), c, "/incidents?"+query.Encode())
	}, func(w io.Writer, list api.IncidentList) error {
		if len(list.Incidents) < list.Total || list.Total == 0 {
			defer cmd.PrintErrf("%d of %d incidents.\n", len(list.Incidents), list.Total)
		}
		rows := [][]string{{"ID", "STATE", "OPENED", "ALERTS", "LEAD", "TITLE"}}
		for _, s := range list.Incidents {
			lead := "-"
			if s.Lead != nil {
				lead = fmt.Sprintf("%s: %s (%s)", s.Lead.Service, s.Lead.Cause.Label(), brief.Percent(s.Lead.Confidence))
			}
			rows = append(rows, []string{s.ID.String(), stateOf(s), s.OpenedAt.Format("Jan _2 15:04 MST"), strconv.Itoa(s.AlertCount), lead, s.Title})
		}
		return table(w, rows)
	})
}

func stateOf(s incident.Summary) string {
	if s.State == incident.Escalated && !s.ClosedAt.IsZero() {
		return "escalated, closed"
	}
	return string(s.State)
}

func newIncidentShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show an incident: its brief, its proposal and what happened", Args: cobra.ExactArgs(1)}
	return remote(cmd, func(c client.Client, args []string) (*incident.Incident, error) {
		return client.Get[*incident.Incident](cmd.Context(), c, incidentPath(args[0]))
	}, printIncident)
}

const shownAlerts = 15

func printIncident(w io.Writer, inc *incident.Incident) error {
	line := func(format string, args ...any) {
		fmt.Fprintln(w, strings.TrimRight(brief.Plain(fmt.Sprintf(format, args...)), " "))
	}
	line("%s  %s", inc.ID, inc.Title)
	line("%s, %s, opened %s  %s", stateOf(inc.Summary), inc.Severity, inc.OpenedAt.Format("2006-01-02 15:04:05 MST"), inc.Environment)
	if inc.RecurrenceOf != 0 {
		line("A recurrence of %s.", inc.RecurrenceOf)
	}
	if inc.Brief != nil {
		line("")
		if err := brief.WriteText(w, *inc.Brief, brief.TextOptionsFor(w)); err != nil {
			return err
		}
	}
	line("")
	line("Alerts: %d, of which %d firing", inc.AlertCount, inc.Firing)
	var rows [][]string
	for _, a := range inc.Alerts[:min(len(inc.Alerts), shownAlerts)] {
		rows = append(rows, []string{"", string(a.Status), a.Name, cmp.Or(a.Service, "-"), a.Reason})
	}
	if err := table(w, rows); err != nil {
		return err
	}
	if inc.Tokens > 0 {
		line("Model tokens: %d", inc.Tokens)
	}
	line("")
	return printStanding(w, inc)
}

// printStanding says what is proposed or was done, and what a person should do next.
func printStanding(w io.Writer, inc *incident.Incident) error {
	var lines []string
	add := func(format string, args ...any) {
		lines = append(lines, strings.Split(fmt.Sprintf(format, args...), "\n")...)
	}
	if p := inc.Proposal; p != nil {
		add("Proposal: %s", p.Action)
		if inc.State == incident.AwaitingApproval {
			add("It expires at %s. To run it:\n  agent99 incident approve %s --hash %s", p.ExpiresAt.Format("15:04:05 MST"), inc.ID, p.Hash)
		}
	}
	if d := inc.Decision; d != nil {
		add("%s %s it at %s. %s", d.By, d.Verb(), d.At.Format("15:04:05 MST"), d.Reason)
	}
	if v := inc.Verification; v != nil {
		add("Verification: %d of %d green windows in a row", v.Streak, v.Needed)
		for _, window := range v.Windows[max(0, len(v.Windows)-v.Needed):] {
			add("  %s  %-7s  %s", window.To.Format(time.TimeOnly), window.Light, window.Text)
		}
	}
	switch {
	case inc.MTTR() > 0:
		add("%s, %s after the first alert.", inc.Outcome.Label(), inc.MTTR().Round(time.Second))
	case inc.MergedInto != 0:
		add("Merged into %s.", inc.MergedInto)
	case inc.Outcome != "":
		add("%s. %s", inc.Outcome.Label(), inc.Escalation)
	}
	if c := inc.Closure; c != nil {
		add("Closed by %s. %s %s %s", c.By, c.Service, c.Cause.Label(), c.Note)
	}
	for _, text := range lines {
		if _, err := fmt.Fprintln(w, strings.TrimRight(brief.Plain(text), " ")); err != nil {
			return err
		}
	}
	return nil
}

func newIncidentPostmortem() *cobra.Command {
	return &cobra.Command{
		Use: "postmortem ID", Short: "Print an ended incident's postmortem as Markdown", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(cmd)
			if err != nil {
				return err
			}
			body, err := client.Open(cmd.Context(), c, http.MethodGet, incidentPath(args[0])+"/postmortem", struct{}{})
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.Copy(cmd.OutOrStdout(), body)
			return err
		},
	}
}
