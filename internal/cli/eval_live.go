package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/chaos"
	"github.com/agent99/agent99/internal/eval/live"
)

// withLive gives `eval scenarios` its --live form.
func withLive(cmd *cobra.Command) *cobra.Command {
	var o live.Options
	flags := cmd.Flags()
	isLive := flags.Bool("live", false, "break a real test target instead, and score the running server")
	flags.StringVar(&o.Service, "target", "", "with --live: the service to break, which needs test_target in the config")
	faults := flags.StringSlice("fault", nil, "with --live: kill, cpu-hog, bad-deploy or starve-db (default kill, cpu-hog and, with --image, bad-deploy)")
	flags.StringVar(&o.Image, "image", "", "with --live: the image that bad-deploy deploys")
	flags.DurationVar(&o.Wait, "wait", 20*time.Minute, "with --live: how long each fault may take to end")
	flags.DurationVar(&o.Rest, "rest", 0, "with --live: the pause between faults (default remediation.cooldown)")
	for _, simulated := range []string{"seeds", "first-seed", "model", "out"} {
		cmd.MarkFlagsMutuallyExclusive("live", simulated)
	}
	simulate := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, name := range []string{"target", "fault", "image", "wait", "rest"} {
			if flags.Changed(name) && !*isLive {
				return fmt.Errorf("--%s needs --live", name)
			}
		}
		if !*isLive {
			return simulate(cmd, args)
		}
		for _, name := range *faults {
			o.Faults = append(o.Faults, chaos.Kind(name))
		}
		return runLive(cmd, o)
	}
	return cmd
}

func runLive(cmd *cobra.Command, o live.Options) error {
	if o.Service == "" {
		return errors.New("--live needs --target, the service that may be broken")
	}
	if len(o.Faults) == 0 {
		if o.Faults = []chaos.Kind{chaos.Kill, chaos.CPUHog}; o.Image != "" {
			o.Faults = append(o.Faults, chaos.BadDeploy)
		}
	}
	cfg, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("rest") {
		o.Rest = cfg.Lifecycle.Remediation.Cooldown
	}
	o.Targets, o.Progress = cfg.Remedies.Targets, cmd.ErrOrStderr()
	if o.Server, err = connect(cmd); err != nil {
		return err
	}
	if o.Lab, err = chaos.New(chaos.Options{Targets: o.Targets, Dir: cfg.DataDir}); err != nil {
		return err
	}
	if o.Rehearsal, err = chaos.New(chaos.Options{Targets: o.Targets, Dir: cfg.DataDir, DryRun: true}); err != nil {
		return err
	}

	report, err := live.Run(cmd.Context(), o)
	if len(report.Runs) == 0 {
		return err
	}
	if failed := report.Failed(); failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d faults fell short", failed, len(report.Runs)))
	}
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return errors.Join(err, printJSON(cmd.OutOrStdout(), report))
	}
	return errors.Join(err, printLive(cmd.OutOrStdout(), report))
}

func printLive(w io.Writer, report *live.Report) error {
	seconds := func(s float64) string {
		if s == 0 {
			return "-"
		}
		return fmt.Sprintf("%.1f s", s)
	}
	rows := [][]string{{"FAULT", "INCIDENT", "LEAD", "RUNBOOK", "TO ALERT", "TO BRIEF", "MTTR", "RESULT"}}
	for _, run := range report.Runs {
		id, lead := "-", "-"
		if run.Incident != 0 {
			id = run.Incident.String()
		}
		if run.Lead != nil {
			lead = fmt.Sprintf("%s: %s (%s)", run.Lead.Service, run.Lead.Cause.Label(), brief.Percent(run.Lead.Confidence))
		}
		rows = append(rows, []string{
			string(run.Fault), id, lead, cmp.Or(string(run.Runbook), "-"),
			seconds(run.AlertSeconds), seconds(run.BriefSeconds), seconds(run.MTTRSeconds), cmp.Or(run.Failure, "verified"),
		})
	}
	return table(w, rows)
}
