package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/eval/scenarios"
)

func newEvalScenarios() *cobra.Command {
	var (
		o                 scenarios.Options
		out               string
		asJSON, withModel bool
	)
	cmd := &cobra.Command{
		Use:   "scenarios",
		Short: "Play every simulated fault through the whole loop, and score it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if withModel {
				cfg, err := loadConfig(cmd)
				if err != nil {
					return err
				}
				if cfg.Model.Provider == "" {
					return errors.New("--model needs model.provider in the config file")
				}
				// The user's MCP servers know their real systems, and nothing of the shop.
				cfg.Model.MCPServers, o.Model = nil, &cfg.Model
			}
			o.Progress = cmd.ErrOrStderr()
			report, err := scenarios.Run(cmd.Context(), o)
			if err != nil {
				return err
			}
			return writeScenarioReport(cmd, report, out, asJSON)
		},
	}
	cmd.Flags().IntVar(&o.Seeds, "seeds", 20, "seeds for each scenario")
	cmd.Flags().Int64Var(&o.FirstSeed, "first-seed", 1000, "the first of them; those below 1000 are for development")
	cmd.Flags().StringVar(&out, "out", "agent99-report", "folder for scenarios.md and scenarios.json")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the JSON report rather than the Markdown one")
	cmd.Flags().BoolVar(&withModel, "model", false, "also play every run with the configured model, which spends tokens")
	return withLive(cmd)
}

// writeScenarioReport prints before it saves, so that a folder that cannot be written loses nothing.
func writeScenarioReport(cmd *cobra.Command, report *scenarios.Report, dir string, asJSON bool) error {
	var markdown, data bytes.Buffer
	if err := errors.Join(report.WriteMarkdown(&markdown), printJSON(&data, report)); err != nil {
		return err
	}
	shown := markdown.Bytes()
	if asJSON {
		shown = data.Bytes()
	}
	if _, err := cmd.OutOrStdout().Write(shown); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("save the report: %w", err)
	}
	name := filepath.Join(dir, "scenarios")
	if err := errors.Join(os.WriteFile(name+".md", markdown.Bytes(), 0o644), os.WriteFile(name+".json", data.Bytes(), 0o644)); err != nil {
		return fmt.Errorf("save the report: %w", err)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s.md and %s.json.\n", name, name)
	return nil
}
