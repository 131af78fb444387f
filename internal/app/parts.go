package app

import (
	"cmp"
	"log/slog"

	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/providers"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/targets"
	"github.com/agent99/agent99/internal/slack"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/prometheus"
	"github.com/agent99/agent99/internal/telemetry/signoz"
)

// Parts are the pieces that need no store, so commands can use them beside a running server.
// Making them calls nothing. Source and Slack are nil when not configured.
type Parts struct {
	Source       telemetry.Source
	Targets      *targets.Inventory
	Catalog      *runbook.Catalog
	Investigator *investigate.Investigator
	Agent        *reason.Agent
	Slack        *slack.Bot

	config config.Config
}

// NewParts builds them from the settings.
func NewParts(o Options) (p *Parts, err error) {
	cfg := o.Config
	p = &Parts{Source: o.Source, config: cfg}
	switch {
	case p.Source != nil:
	case cfg.SigNoz.MCPURL != "":
		p.Source, err = signoz.New(cfg.SigNoz)
	case cfg.Prometheus.URL != "":
		p.Source, err = prometheus.New(cfg.Prometheus)
	}
	if err != nil {
		return nil, err
	}
	if p.Targets, err = targets.New(cfg.Remedies); err != nil {
		return nil, err
	}
	p.Catalog = runbook.NewCatalog(cmp.Or[runbook.Inventory](o.Inventory, p.Targets))
	p.Investigator = investigate.New(p.Source, cfg.Diagnosis)
	p.Agent, err = reason.New(reason.Options{
		Config: cfg.Model, Provider: providers.New(cfg.Model), Source: p.Source, Catalog: p.Catalog, Investigator: p.Investigator, Logger: o.Logger,
	})
	if err == nil && cfg.Slack.Enabled() {
		p.Slack, err = slack.New(cfg.Slack, cmp.Or(o.Logger, slog.New(slog.DiscardHandler)))
	}
	return p, err
}
