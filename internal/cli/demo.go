package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/demo"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/sim"
)

type demoFlags struct {
	scenario                           string
	seed                               int64
	headless, killResume, list, asJSON bool
}

func newDemo() *cobra.Command {
	var f demoFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try it on a simulated shop, with no keys and no config",
		Long: "Runs the production lifecycle against a simulated shop, in a temporary data folder.\n" +
			"Your config file, sources, targets and Slack are not used.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case f.list:
				return listScenarios(cmd.OutOrStdout(), f.asJSON)
			case f.headless || f.killResume:
				return playDemo(cmd, f)
			case f.asJSON:
				return errors.New("--json needs --headless, --kill-resume or --list")
			default:
				return serveDemo(cmd, f)
			}
		},
	}
	cmd.Flags().StringVar(&f.scenario, "scenario", "payment-down", "the fault to simulate; see --list")
	cmd.Flags().Int64Var(&f.seed, "seed", 1, "varies the fault's timing, size and service; the console picks a fresh one unless it is given")
	cmd.Flags().BoolVar(&f.headless, "headless", false, "serve nothing: approve by itself and print the finished incident")
	cmd.Flags().BoolVar(&f.killResume, "kill-resume", false, "like --headless, with a SIGKILL just after the fix and before it is recorded")
	cmd.Flags().BoolVar(&f.list, "list", false, "list the scenarios")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print JSON")
	return cmd
}

func newDemoChild() *cobra.Command {
	return &cobra.Command{
		Use: demo.ChildCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Child(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}

func listScenarios(w io.Writer, asJSON bool) error {
	if asJSON {
		return printJSON(w, sim.Scenarios())
	}
	var rows [][]string
	for _, s := range sim.Scenarios() {
		rows = append(rows, []string{s.Name, s.Title})
	}
	return table(w, rows)
}

func serveDemo(cmd *cobra.Command, f demoFlags) error {
	return demo.Serve(cmd.Context(), demo.ServeOptions{
		Listen: os.Getenv("AGENT99_LISTEN"), APIToken: secret.Value(os.Getenv("AGENT99_API_TOKEN")),
		Logger: newLogger(cmd, config.Log{Level: slog.LevelWarn}),
		Ready: func(agent *app.App, shop *demo.Shop) error {
			w, cfg := cmd.OutOrStdout(), agent.Config()
			if !cmd.Flags().Changed("seed") {
				f.seed = demo.FreshSeed()
			}
			if _, err := shop.Launch(cmd.Context(), f.scenario, f.seed); err != nil {
				return err
			}
			fmt.Fprintf(w, "Open this link to sign in. It works for an hour.\n\n  %s\n\n", agent.SignInLink())
			fmt.Fprintf(w, "Playing %s with seed %d, on a clock %d times as fast. Ctrl-C ends the demo and removes its data.\n", f.scenario, f.seed, demo.Speed)
			fmt.Fprintf(w, "From another terminal:\n  AGENT99_URL=%s AGENT99_DATA_DIR=%s %s incident list\n", cfg.PublicURL, cfg.DataDir, os.Args[0])
			return nil
		},
	})
}

func playDemo(cmd *cobra.Command, f demoFlags) error {
	scenario, err := sim.Find(f.scenario)
	if err != nil {
		return err
	}
	script := demo.Script{Spec: sim.Spec{Scenario: f.scenario, Seed: f.seed, Start: time.Now().UTC().Truncate(time.Minute)}}
	if f.killResume {
		script.Kill = demo.AfterEffect
	}
	result, err := demo.Play(cmd.Context(), script)
	if err != nil {
		return err
	}
	story := cmd.OutOrStdout()
	if f.asJSON {
		story, err = cmd.ErrOrStderr(), printJSON(cmd.OutOrStdout(), result.Incident)
	} else {
		err = printIncident(story, result.Incident)
	}
	if err := errors.Join(err, printStory(story, scenario, result)); err != nil {
		return err
	}
	if faults := result.Faults(); len(faults) > 0 {
		return fmt.Errorf("%s did not end as it should have: %s", f.scenario, strings.Join(faults, "; "))
	}
	if f.killResume && result.Killed == nil {
		return fmt.Errorf("%s ends with no action, so there was no fix to interrupt: try --scenario bad-deploy", f.scenario)
	}
	return nil
}

// printStory prints the audit log, and then what only the simulator knows.
func printStory(w io.Writer, scenario sim.Scenario, r *demo.Result) error {
	fmt.Fprintln(w, "\nAudit log, in simulated time:")
	var rows [][]string
	for _, e := range r.Events {
		if e.Kind != incident.ToolCalled {
			rows = append(rows, []string{"", strconv.FormatInt(e.Seq, 10), e.At.Format(time.TimeOnly), string(e.Kind), e.Text})
		}
	}
	if err := table(w, rows); err != nil {
		return err
	}
	if k := r.Killed; k != nil {
		fmt.Fprintf(w, "\nProcess %d got SIGKILL at %s, %s (%s).\n", k.PID, k.At.Format(time.TimeOnly), k.Point, k.Status)
		fmt.Fprintf(w, "Process %d resumed from its data folder. Effects at the target before the kill: %d.\n", os.Getpid(), k.Effects)
	}
	fmt.Fprintf(w, "\nThe simulated fault: %s. The cause: %s.\n", scenario.Title, r.Truth)
	fmt.Fprintf(w, "Effects counted at the target: %d. Duplicates: %d.\n", len(r.Actions), sim.Duplicates(r.Actions))
	_, err := fmt.Fprintf(w, "In a real system: %s\n", scenario.Watch)
	return err
}
