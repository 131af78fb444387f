package app

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/agent99/agent99/internal/health"
	"github.com/agent99/agent99/internal/store"
)

// namedServices is how many services a finding lists.
const namedServices = 40

// statusChecks cost nothing and change nothing, so the health page can make them at every visit.
func (a *App) statusChecks() []health.Check {
	return []health.Check{
		func(ctx context.Context) []health.Finding {
			return []health.Finding{storeFinding(a.Store.Shared(), a.Store.Ping(ctx))}
		},
		a.checkSource, a.slackStatus, a.modelStatus,
	}
}

// DoctorChecks make a real call to everything that is configured.
func (p *Parts) DoctorChecks() []health.Check {
	return []health.Check{p.checkConfig, p.checkStore, p.checkSource, p.checkTargets, p.checkSlack, p.checkModel}
}

func finding(name, detail string, err error) health.Finding {
	if err != nil {
		return health.Finding{Name: name, Condition: health.Failing, Detail: err.Error()}
	}
	return health.Finding{Name: name, Condition: health.OK, Detail: detail}
}

func off(name, detail, fix string) []health.Finding {
	return []health.Finding{{Name: name, Condition: health.Off, Detail: detail, Fix: fix}}
}

func storeFinding(shared bool, err error) health.Finding {
	if shared {
		return finding("store", "PostgreSQL answers", err)
	}
	return finding("store", "SQLite answers", err)
}

func (p *Parts) checkConfig(context.Context) []health.Finding {
	if p.config.File == "" {
		return off("config", "no agent99.yaml in this folder, so only defaults and variables apply", "Write one, or name another file with --config.")
	}
	return []health.Finding{finding("config", p.config.File, nil)}
}

func (p *Parts) checkStore(ctx context.Context) []health.Finding {
	detail, err := store.Inspect(ctx, store.Options{DatabaseURL: string(p.config.DatabaseURL), DataDir: p.config.DataDir})
	return []health.Finding{finding("store", detail, err)}
}

func (p *Parts) checkSource(ctx context.Context) []health.Finding {
	if p.Source == nil {
		return off("source", "no telemetry source, so briefs have no evidence", "Set prometheus.url, or signoz.mcp_url and SIGNOZ_API_KEY.")
	}
	lister, ok := p.Source.(interface {
		Services(context.Context) ([]string, error)
	})
	if !ok {
		return []health.Finding{finding("source", "simulated", nil)}
	}
	name := "Prometheus"
	if p.config.SigNoz.MCPURL != "" {
		name = "SigNoz"
	}
	services, err := lister.Services(ctx)
	if err == nil && len(services) == 0 {
		return []health.Finding{{Name: name, Condition: health.Failing, Detail: "answers, but shows no service",
			Fix: "Check that your services send telemetry to it, and have had traffic lately."}}
	}
	detail := fmt.Sprintf("sees %d services: %s", len(services), strings.Join(services[:min(len(services), namedServices)], ", "))
	if len(services) > namedServices {
		detail += ", …"
	}
	return []health.Finding{finding(name, detail, err)}
}

func (p *Parts) checkTargets(ctx context.Context) (findings []health.Finding) {
	for _, s := range p.Targets.Check(ctx) {
		findings = append(findings, finding("target "+s.Service, s.Target+": "+s.Detail, s.Err))
	}
	if findings == nil {
		return off("targets", "none, so incidents get a brief and no fix", "List the workloads that may be fixed under targets.")
	}
	return findings
}

func slackOff() []health.Finding {
	return off("Slack", "cards go to "+CardFile+" in the data folder", "Set slack.channel; SLACK_BOT_TOKEN and SLACK_APP_TOKEN are read only once it is set.")
}

func (p *Parts) slackStatus(context.Context) []health.Finding {
	if p.Slack == nil {
		return slackOff()
	}
	status := p.Slack.Status()
	f := finding("Slack", status.Detail, nil)
	if !status.Connected {
		f.Condition, f.Fix = health.Failing, "Run agent99 doctor."
	}
	return []health.Finding{f}
}

func (p *Parts) checkSlack(ctx context.Context) (findings []health.Finding) {
	if p.Slack == nil {
		return slackOff()
	}
	for _, s := range p.Slack.Check(ctx) {
		f := finding(s.Name, s.Detail, nil)
		if s.Fix != "" {
			f.Condition, f.Fix = health.Failing, s.Fix
		}
		findings = append(findings, f)
	}
	return findings
}

func modelOff() []health.Finding {
	return off("model", "briefs come from the engine alone, and no telemetry is sent to a model", "Set model.provider to ask free-form questions.")
}

func (p *Parts) modelStatus(context.Context) []health.Finding {
	if !p.Agent.HasModel() {
		return modelOff()
	}
	m := p.config.Model
	return []health.Finding{finding("model", fmt.Sprintf("set to %s, %s; agent99 doctor makes a real call", m.Provider, cmp.Or(m.Name, "its default model")), nil)}
}

func (p *Parts) checkModel(ctx context.Context) (findings []health.Finding) {
	if !p.Agent.HasModel() {
		findings = modelOff()
	}
	for _, probe := range p.Agent.Probe(ctx) {
		findings = append(findings, finding(probe.Name, probe.Detail, probe.Err))
	}
	return findings
}
