package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/store"
)

func newBackup() *cobra.Command {
	return copyCommand("backup FILE", "Copy the SQLite store to a new file, while the server runs", "pg_dump", store.Backup)
}

func newRestore() *cobra.Command {
	return copyCommand("restore FILE", "Restore a backup into an empty data folder, with the server stopped", "pg_restore", store.Restore)
}

func copyCommand(use, short, postgresTool string, run func(ctx context.Context, dataDir, file string) (string, error)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			if cfg.DatabaseURL != "" {
				return errors.New("the store is PostgreSQL, so use " + postgresTool + " on the whole database")
			}
			summary, err := run(cmd.Context(), cfg.DataDir, args[0])
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Copied: %s.\n", summary)
			}
			return err
		},
	}
}
