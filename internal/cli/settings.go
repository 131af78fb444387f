package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/config"
)

func loadConfig(cmd *cobra.Command) (config.Config, error) {
	path, err := cmd.Flags().GetString("config")
	if err != nil {
		return config.Config{}, err
	}
	return config.Load(path)
}

func newLogger(cmd *cobra.Command, c config.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.Level}
	if c.JSON {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}

// connect returns the client of the running server: $AGENT99_URL or the configured address, with the
// configured token or the one that the server generated.
func connect(cmd *cobra.Command) (client.Client, error) {
	cfg, err := loadConfig(cmd)
	if err != nil {
		return client.Client{}, err
	}
	c := client.Client{URL: cmp.Or(os.Getenv("AGENT99_URL"), config.LocalURL(cfg.Listen)), Token: cfg.APIToken}
	if !strings.HasPrefix(c.URL, "http://") && !strings.HasPrefix(c.URL, "https://") {
		return c, errors.New("AGENT99_URL must start with http:// or https://")
	}
	if c.Token == "" {
		if c.Token, err = config.ReadSecret(filepath.Join(cfg.DataDir, config.APITokenFile)); err != nil {
			return c, fmt.Errorf("no API token; start `agent99 serve` first, or set AGENT99_API_TOKEN: %w", err)
		}
	}
	return c, nil
}

// remote makes cmd a command that talks to the running server, and gives it --json. Without the flag,
// show prints the result of run.
func remote[T any](cmd *cobra.Command, run func(c client.Client, args []string) (T, error), show func(io.Writer, T) error) *cobra.Command {
	cmd.Long = cmd.Short + ".\n\nIt calls the server that the config describes. For another, set AGENT99_URL and AGENT99_API_TOKEN."
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		result, err := run(c, args)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), result)
		default:
			return show(cmd.OutOrStdout(), result)
		}
	}
	return cmd
}

// table prints aligned rows. Its cells may be outside text.
func table(w io.Writer, rows [][]string) error {
	tw := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = strings.Join(strings.Fields(brief.Plain(row[i])), " ")
		}
		fmt.Fprintln(tw, strings.Join(row, "\t"))
	}
	return tw.Flush()
}
