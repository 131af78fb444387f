package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/chaos"
)

func newChaos() *cobra.Command {
	var dryRun, asJSON bool
	run := func(cmd *cobra.Command, act func(*chaos.Lab) ([]string, error)) error {
		cfg, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		lab, err := chaos.New(chaos.Options{Targets: cfg.Remedies.Targets, Dir: cfg.DataDir, DryRun: dryRun})
		if err != nil {
			return err
		}
		// Steps taken before a failure are reported too.
		steps, err := act(lab)
		if err != nil && len(steps) == 0 {
			return err
		}
		return errors.Join(err, printChaos(cmd, chaosReport{dryRun, append([]string{}, steps...)}, asJSON))
	}
	inject := func(kind chaos.Kind, short string) *cobra.Command {
		fault := chaos.Fault{Kind: kind}
		cmd := &cobra.Command{
			Use: string(kind) + " SERVICE", Short: short, Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				fault.Service = args[0]
				return run(cmd, func(lab *chaos.Lab) ([]string, error) { return lab.Inject(cmd.Context(), fault) })
			},
		}
		if kind == chaos.BadDeploy {
			cmd.Flags().StringVar(&fault.Image, "image", "", "the image to deploy, which must be on the host")
		}
		return cmd
	}
	cmd := group("chaos", "Break a container that the config marks with test_target, and heal it",
		inject(chaos.Latency, "Slow a service by leaving it almost no CPU time"),
		inject(chaos.Kill, "Kill a service's containers"),
		inject(chaos.BadDeploy, "Replace a service's containers with ones that run --image"),
		inject(chaos.CPUHog, "Start a busy loop in a service's containers"),
		inject(chaos.StarveDB, "Freeze a database's containers, so that its callers' pools run dry"),
		&cobra.Command{
			Use: "heal [SERVICE...]", Short: "Reverse every fault, or those on the named services",
			RunE: func(cmd *cobra.Command, args []string) error {
				return run(cmd, func(lab *chaos.Lab) ([]string, error) { return lab.Heal(cmd.Context(), args...) })
			},
		})
	cmd.PersistentFlags().BoolVar(&dryRun, "dry-run", false, "list the steps and take none")
	cmd.PersistentFlags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type chaosReport struct {
	DryRun bool     `json:"dry_run"`
	Steps  []string `json:"steps"`
}

func printChaos(cmd *cobra.Command, r chaosReport, asJSON bool) error {
	w, prefix := cmd.OutOrStdout(), "Done:"
	switch {
	case asJSON:
		return printJSON(w, r)
	case len(r.Steps) == 0:
		fmt.Fprintln(w, "Nothing to do.")
	case r.DryRun:
		prefix = "Would"
	}
	for _, step := range r.Steps {
		fmt.Fprintln(w, prefix, brief.Plain(step))
	}
	return nil
}
