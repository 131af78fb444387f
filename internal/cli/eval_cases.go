package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/eval/cases"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/providers"
)

func newEvalCases() *cobra.Command {
	var opts cases.Options
	var asJSON, withModel bool
	cmd := &cobra.Command{
		Use:   "cases DIR",
		Short: "Score the diagnosis on labelled snapshots",
		Long: "Score the diagnosis on labelled snapshots, with BARO beside it.\n\n" +
			"DIR holds a labels.csv (case,root_cause_service) and a snapshot folder for each case, or several such sets.",
		Example: "  agent99 eval cases ./past-incidents\n  agent99 eval cases ./past-incidents --alert-delay 60s --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.AlertDelay < 0 {
				return fmt.Errorf("--alert-delay is %s: give a time such as 60s", opts.AlertDelay)
			}
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			opts.Diagnosis = cfg.Diagnosis
			if withModel {
				if cfg.Model.Provider == "" {
					return errors.New("--model needs model.provider in the config file")
				}
				opts.Refine = reason.Refiner{Config: cfg.Model, Provider: providers.New(cfg.Model), Diagnosis: cfg.Diagnosis}.Refine
			}
			report, err := cases.Run(cmd.Context(), args[0], opts)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), report)
			}
			return report.WriteText(cmd.OutOrStdout())
		},
	}
	cmd.Flags().DurationVar(&opts.AlertDelay, "alert-delay", 0, "make every alert this much later, such as 60s")
	cmd.Flags().BoolVar(&withModel, "model", false, "also score each brief after the configured model has worked on it, which spends tokens")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}
