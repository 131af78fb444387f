package cli

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/health"
)

func newDoctor() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check the config with a real call to the store, the source, each target, Slack and the model", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		parts, err := app.NewParts(app.Options{Config: cfg})
		if err != nil {
			return err
		}
		findings := health.Run(cmd.Context(), time.Minute, parts.DoctorChecks())
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), findings)
		} else {
			err = printFindings(cmd.OutOrStdout(), findings)
		}
		if slices.ContainsFunc(findings, func(f health.Finding) bool { return f.Condition == health.Failing }) {
			return errors.New("some checks failed")
		}
		return err
	}
	return cmd
}

func printFindings(w io.Writer, findings []health.Finding) error {
	var rows [][]string
	for _, f := range findings {
		rows = append(rows, []string{string(f.Condition), f.Name, f.Detail})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", f.Fix})
		}
	}
	return table(w, rows)
}
