package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/selfmon"
)

func newServe() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Take alerts, work incidents, and serve the console and the API",
		Long: "Takes alerts, works incidents, and serves the console and the API. It starts with no settings.\n\n" +
			"Settings come from the config file, and these variables override it:\n" +
			"  AGENT99_LISTEN          the address (default " + config.Default().Listen + ", which only this machine can reach)\n" +
			"  AGENT99_DATA_DIR        the store and the generated tokens (default ~/.local/state/agent99)\n" +
			"  AGENT99_PROMETHEUS_URL  where telemetry is read; or AGENT99_SIGNOZ_MCP_URL with SIGNOZ_API_KEY\n" +
			"docs/configuration.md has the rest, and `agent99 doctor` checks them.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd) },
	}
}

func serve(cmd *cobra.Command) (err error) {
	ctx := cmd.Context()
	cfg, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	monitor, err := selfmon.Start(ctx, selfmon.Options{Version: app.Version(), Logger: newLogger(cmd, cfg.Log), Deltas: cfg.SigNoz.MCPURL != ""})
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
	log.InfoContext(ctx, "Agent 99 is listening", "address", listener.Addr().String(), "console", agent.Config().PublicURL, "version", app.Version(), "config", cmp.Or(cfg.File, "none"))
	if agent.Source == nil {
		log.WarnContext(ctx, "no telemetry source, so briefs will have no evidence; set prometheus.url or signoz.mcp_url")
	}
	if cfg.Lifecycle.Remediation.DryRun {
		log.InfoContext(ctx, "remediation.dry_run is on, so an approved fix changes nothing")
	}
	if cfg.APIToken == "" {
		log.InfoContext(ctx, "sign in with the generated API token", "file", filepath.Join(cfg.DataDir, config.APITokenFile))
	}
	if cfg.WebhookToken == "" {
		log.InfoContext(ctx, "send alerts with the generated webhook token", "file", filepath.Join(cfg.DataDir, config.WebhookTokenFile))
	}
	return agent.Serve(ctx, listener)
}
