package cli

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/selfmon"
)

func init() { commands = append(commands, newServe) }

func newServe() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Take alerts, work incidents, and serve the console and the API",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serve(cmd) },
	}
}

func serve(cmd *cobra.Command) (err error) {
	ctx := cmd.Context()
	cfg, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	monitor, err := selfmon.Start(ctx, app.Version(), newLogger(cmd, cfg.Log))
	if err != nil {
		return err
	}
	agent, listener, err := app.Listen(ctx, app.Options{Config: cfg, Logger: monitor.Logger, Metrics: monitor.Metrics})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Close()) }()
	defer func() {
		flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		_ = monitor.Stop(flush) // Its failures are logged, and are no reason to exit with one.
	}()
	if err := selfmon.WatchOutbox(agent.Engine.OutboxDepth); err != nil {
		return err
	}

	log := monitor.Logger
	log.InfoContext(ctx, "Agent 99 is listening", "address", listener.Addr().String(), "console", agent.Config().PublicURL, "version", app.Version())
	if cfg.APIToken == "" {
		log.InfoContext(ctx, "sign in with the generated API token", "file", filepath.Join(cfg.DataDir, config.APITokenFile))
	}
	if cfg.WebhookToken == "" {
		log.InfoContext(ctx, "send alerts with the generated webhook token", "file", filepath.Join(cfg.DataDir, config.WebhookTokenFile))
	}
	return agent.Serve(ctx, listener)
}
