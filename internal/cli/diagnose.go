package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

func newDiagnose() *cobra.Command {
	var (
		asJSON, queries bool
		live            liveDiagnosis
	)
	cmd := &cobra.Command{
		Use:   "diagnose {DIR | --service NAME}",
		Short: "Write the brief for a snapshot folder, or for a service from the configured source",
		Example: `  agent99 diagnose ./INC-0007
  agent99 diagnose --service checkout --at 20m --json | jq '.hypotheses[0]'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (len(args) == 1) == (live != liveDiagnosis{}) || len(args) == 0 && live.service == "" {
				return errors.New("give either a snapshot folder, or --service and its flags")
			}
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			var b brief.Brief
			if len(args) == 1 {
				b, err = diagnoseSnapshot(cmd.Context(), cfg, args[0])
			} else {
				b, err = live.run(cmd.Context(), cfg)
			}
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), b)
			}
			opts := brief.TextOptionsFor(cmd.OutOrStdout())
			opts.Queries = queries
			return brief.WriteText(cmd.OutOrStdout(), b, opts)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&asJSON, "json", false, "print the brief as JSON")
	flags.BoolVar(&queries, "queries", false, "show the query and link behind each piece of evidence")
	flags.StringVar(&live.service, "service", "", "the service that looks unwell")
	flags.StringVar(&live.at, "at", "", "when it did: an RFC 3339 time, Unix seconds, or how long ago, such as 20m (default now)")
	flags.StringVar(&live.env.Name, "environment", "", "its environment")
	flags.StringVar(&live.env.Cluster, "cluster", "", "its cluster")
	flags.StringVar(&live.env.Namespace, "namespace", "", "its namespace")
	return cmd
}

func diagnoseSnapshot(ctx context.Context, cfg config.Config, dir string) (brief.Brief, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return brief.Brief{}, fmt.Errorf("there is no folder %q; for a service use --service NAME, and for an incident `incident show ID`", dir)
	}
	s, err := snapshot.Read(dir)
	if err != nil {
		return brief.Brief{}, err
	}
	return investigate.New(s, cfg.Diagnosis).Run(ctx, investigate.Request{Alerts: s.Alerts, Now: s.Data.Range.To}).Brief, nil
}

type liveDiagnosis struct {
	service, at string
	env         telemetry.Environment
}

// aftermath is how much is read after a time in the past, as an alert would have arrived that late.
const aftermath = 2 * time.Minute

func (l liveDiagnosis) run(ctx context.Context, cfg config.Config) (brief.Brief, error) {
	now := time.Now().UTC()
	at, err := parseMoment(l.at, now)
	if err != nil {
		return brief.Brief{}, err
	}
	parts, err := app.NewParts(app.Options{Config: cfg})
	if err != nil {
		return brief.Brief{}, err
	}
	if parts.Source == nil {
		return brief.Brief{}, errors.New("--service needs a source; set prometheus.url or signoz.mcp_url")
	}
	req := investigate.Request{Environment: l.env, Alerts: []alert.Alert{{Service: l.service, StartsAt: at}}, Now: at.Add(aftermath)}
	if req.Now.After(now) { // Targets know only how they are now.
		req.Now = now
		req.Extra = parts.Catalog.Observe(ctx, runbook.Scope{Environment: l.env, Services: []string{l.service}}, telemetry.Range{From: now.Add(-investigate.Lookback), To: now})
	}
	result := parts.Investigator.Run(ctx, req)
	if calls := result.Data.Calls; len(calls) > 0 && !slices.ContainsFunc(calls, func(c telemetry.Call) bool { return !c.Failed }) {
		return brief.Brief{}, errors.New(strings.Join(result.Data.BlindSpots, " "))
	}
	return result.Brief, nil
}

func parseMoment(text string, now time.Time) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	if text == "" {
		return now, nil
	} else if ago, notDuration := model.ParseDuration(text); notDuration == nil {
		at, err = now.Add(-time.Duration(ago)), nil
	} else if seconds, notNumber := strconv.ParseInt(text, 10, 64); notNumber == nil {
		at, err = time.Unix(seconds, 0), nil
	}
	switch {
	case err != nil:
		return at, fmt.Errorf("--at is %q; write a time with its zone, such as %s, Unix seconds, or how long ago, such as 20m", text, now.Format(time.RFC3339))
	case at.After(now.Add(time.Minute)):
		return at, fmt.Errorf("--at is in the future: %s", at.UTC().Format(time.RFC3339))
	}
	return at.UTC(), nil
}
