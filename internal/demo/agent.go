package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/sim"
)

// settings are the defaults, never the user's own, so that nothing simulated reaches a real source, target or channel.
func settings(dir string) config.Config {
	cfg := config.Default()
	cfg.DataDir = dir
	return cfg
}

// tempDir makes a data folder, and returns with it the function that removes it.
func tempDir() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "agent99-demo-"); err != nil {
		return "", nil, fmt.Errorf("make a data folder: %w", err)
	}
	return dir, func() { _ = os.RemoveAll(dir) }, nil
}

// deliver takes a webhook in as the HTTP route does.
func deliver(ctx context.Context, agent *app.App, hook sim.Webhook) error {
	batch, err := agent.Config().Alerts.Parse(hook.Sender, bytes.NewReader(hook.Body))
	if err == nil {
		_, err = agent.Engine.Ingest(ctx, batch.Alerts)
	}
	if err != nil {
		return fmt.Errorf("deliver a webhook: %w", err)
	}
	return nil
}
