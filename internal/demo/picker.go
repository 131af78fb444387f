package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/sim"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/web"
)

// FreshSeed returns a random seed that is short enough to type.
func FreshSeed() int64 { return 1 + rand.Int64N(99_999) }

// picker is the shop as the console sees it.
type picker struct {
	shop  *Shop
	agent *app.App
}

func describe(s sim.Scenario) web.Scenario {
	return web.Scenario{Name: s.Name, Title: s.Title, Watch: s.Watch}
}

// Scenarios implements web.Demo.
func (*picker) Scenarios() (all []web.Scenario) {
	for _, s := range sim.Scenarios() {
		all = append(all, describe(s))
	}
	return all
}

// Start implements web.Demo.
func (p *picker) Start(ctx context.Context, name string) (incident.ID, error) {
	env, err := p.shop.Launch(ctx, name, FreshSeed())
	if err != nil {
		return 0, fmt.Errorf("%w: %w", incident.ErrInvalid, err)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for {
		changed := p.agent.Engine.Changed()
		page, _, err := p.agent.Store.Incidents(ctx, store.Filter{Search: env.Name, Limit: 100})
		if err != nil {
			return 0, fmt.Errorf("wait for the first alert of %s: %w", name, err)
		}
		for _, s := range page {
			if s.Environment == env {
				return s.ID, nil
			}
		}
		select {
		case <-changed:
		case <-ctx.Done(): // The next query reports it.
		}
	}
}

// Playing implements web.Demo.
func (p *picker) Playing(env telemetry.Environment) *web.Run {
	p.shop.mu.Lock()
	spec := p.shop.specs[env]
	p.shop.mu.Unlock()
	scenario, err := sim.Find(spec.Scenario)
	if err != nil {
		return nil
	}
	return &web.Run{Scenario: describe(scenario), Seed: spec.Seed}
}
