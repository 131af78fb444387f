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
)

// commands and evalCommands are filled by each command's file.
var commands, evalCommands []func() *cobra.Command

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
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().String("config", "", "config file (default $AGENT99_CONFIG, or agent99.yaml if there is one)")
	eval := group("eval", "Measure the diagnosis and the whole loop")
	for _, build := range evalCommands {
		eval.AddCommand(build())
	}
	root.AddCommand(eval)
	for _, build := range commands {
		root.AddCommand(build())
	}
	return root
}

// group returns a command that only holds others, and that fails on a name it does not hold.
func group(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}

func printJSON[T any](w io.Writer, v T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}
