// Package cli holds the commands, one to a file. Data goes to stdout and everything else to stderr.
package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/app"
)

// Main runs the command named by the process's arguments and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a shutdown that takes too long.
	context.AfterFunc(ctx, stop)
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "agent99:", err)
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "agent99",
		Short:         "An on-call agent: one incident from many alerts, a diagnosis with evidence, an approved fix",
		Version:       app.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().String("config", "", "config file (default $AGENT99_CONFIG, or agent99.yaml if there is one)")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Get started:", newDemo(), newDemoChild(), newServe(), newDoctor(), newSigNoz())
	section("Work incidents:", newIncident(), newDiagnose(), newMemory(), newMCP())
	section("Operate:", newStatus(), newAudit(), newBackup(), newRestore())
	section("Measure:", group("eval", "Measure the diagnosis and the whole loop", newEvalCases(), newEvalScenarios()), newChaos())
	root.AddCommand(newVersion())
	explainUsage(root)
	return root
}

func printJSON[T any](w io.Writer, v T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}
