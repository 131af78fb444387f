package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/signozsetup"
)

func newSigNoz() *cobra.Command {
	validate := &cobra.Command{Use: "validate", Short: "Check the settings and list what apply would install, with no request"}
	apply := &cobra.Command{Use: "apply", Short: "Install the channel, alert rules and dashboards that SigNoz lacks"}
	return group("signoz", "Set SigNoz up for Agent 99",
		signozCommand(validate, func(cfg config.Config, o signozsetup.Options) ([]signozsetup.Outcome, error) {
			if cfg.SigNoz.MCPURL == "" || cfg.SigNoz.AdminAPIKey == "" {
				fmt.Fprintln(validate.ErrOrStderr(), "To apply these, set signoz.mcp_url and SIGNOZ_ADMIN_API_KEY.")
			}
			return signozsetup.Plan(o)
		}),
		signozCommand(apply, func(cfg config.Config, o signozsetup.Options) ([]signozsetup.Outcome, error) {
			if err := cfg.EnsureTokens(); err != nil {
				return nil, err
			}
			o.WebhookToken = cfg.WebhookToken
			return signozsetup.Apply(apply.Context(), cfg.SigNoz, o)
		}),
	)
}

// signozCommand gives cmd the flags that both commands share, and prints the outcomes of run, even after an error.
func signozCommand(cmd *cobra.Command, run func(config.Config, signozsetup.Options) ([]signozsetup.Outcome, error)) *cobra.Command {
	o, flags := signozsetup.DefaultOptions(), cmd.Flags()
	flags.StringVar(&o.IntakeURL, "intake-url", "", "Agent 99's /alerts/signoz as SigNoz reaches it (default under public_url); also updates an existing channel")
	flags.StringVar(&o.Environment, "environment", "", "watch this deployment.environment only, and label alerts with it")
	flags.Float64Var(&o.ErrorPercent, "error-percent", o.ErrorPercent, "threshold of error-rate-spike")
	flags.DurationVar(&o.P99, "p99", o.P99, "threshold of p99-latency")
	flags.BoolVar(&o.Anomaly, "anomaly", false, "use SigNoz's anomaly detection, which needs a licence, for anomaly-error-burst")
	flags.BoolVar(&o.Overwrite, "overwrite", false, "reset rules and dashboards that exist")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		if o.UpdateChannel = o.IntakeURL != ""; !o.UpdateChannel {
			o.IntakeURL = strings.TrimRight(cmp.Or(cfg.PublicURL, config.LocalURL(cfg.Listen)), "/") + "/alerts/signoz"
		}
		outcomes, err := run(cfg, o)
		if len(outcomes) == 0 {
			return err
		}
		if *asJSON {
			return errors.Join(err, printJSON(cmd.OutOrStdout(), outcomes))
		}
		var rows [][]string
		for _, x := range outcomes {
			rows = append(rows, []string{string(x.Action), string(x.Kind), x.Name, x.Note})
		}
		return errors.Join(err, table(cmd.OutOrStdout(), rows))
	}
	return cmd
}
