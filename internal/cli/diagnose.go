package cli

import (
	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

func init() { commands = append(commands, newDiagnose) }

func newDiagnose() *cobra.Command {
	var asJSON, queries bool
	cmd := &cobra.Command{
		Use:     "diagnose DIR",
		Short:   "Write the brief for a snapshot folder",
		Example: "  agent99 diagnose ./INC-0007\n  agent99 diagnose ./INC-0007 --json | jq '.hypotheses[0]'",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := snapshot.Read(args[0])
			if err != nil {
				return err
			}
			req := investigate.Request{Alerts: s.Alerts, Now: s.Data.Range.To}
			b := investigate.New(s, diagnose.DefaultConfig()).Run(cmd.Context(), req).Brief
			if asJSON {
				return printJSON(cmd.OutOrStdout(), b)
			}
			opts := brief.TextOptionsFor(cmd.OutOrStdout())
			opts.Queries = queries
			return brief.WriteText(cmd.OutOrStdout(), b, opts)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the brief as JSON")
	cmd.Flags().BoolVar(&queries, "queries", false, "show the query and link behind each piece of evidence")
	return cmd
}
