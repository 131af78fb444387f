package demo

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/sim"
	"github.com/agent99/agent99/internal/telemetry"
)

// Shop starts scenarios in a running demo. It is safe for concurrent use.
type Shop struct {
	clock clock.Clock
	fleet sim.Fleet

	mu     sync.Mutex
	worlds []*sim.World
	specs  map[telemetry.Environment]sim.Spec
}

// Launch starts a scenario in a new copy of the shop, and returns the environment in which its
// incident will open. The fault is placed just far enough in the past for its first alert to be due now.
func (s *Shop) Launch(_ context.Context, name string, seed int64) (telemetry.Environment, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	spec := sim.Spec{Scenario: name, Seed: seed, Environment: telemetry.Environment{Name: fmt.Sprintf("shop-%d", len(s.worlds)+1)}}
	wait, err := untilFirstAlert(spec)
	if err != nil {
		return telemetry.Environment{}, err
	}
	spec.Start = s.clock.Now().Add(-wait)
	world, err := sim.New(spec, s.clock)
	if err != nil {
		return telemetry.Environment{}, err
	}
	s.fleet.Add(world)
	s.worlds, s.specs[spec.Environment] = append(s.worlds, world), spec
	return spec.Environment, nil
}

// untilFirstAlert plays a copy of the world to learn how long its alerting takes to send something.
func untilFirstAlert(spec sim.Spec) (time.Duration, error) {
	spec.Start = time.Unix(0, 0)
	c := clock.NewManual(spec.Start)
	world, err := sim.New(spec, c)
	if err != nil {
		return 0, err
	}
	for len(world.Webhooks()) == 0 && c.Now().Sub(spec.Start) < patience {
		c.Set(world.NextWebhooks())
	}
	return c.Now().Sub(spec.Start), nil
}

// send delivers the worlds' webhooks until ctx ends.
func (s *Shop) send(ctx context.Context, agent *app.App, log *slog.Logger) {
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		s.mu.Lock()
		worlds := slices.Clone(s.worlds)
		s.mu.Unlock()
		for _, world := range worlds {
			for _, hook := range world.Webhooks() {
				if err := deliver(ctx, agent, hook); err != nil && ctx.Err() == nil {
					log.WarnContext(ctx, "a simulated webhook was not taken", "error", err)
				}
			}
		}
	}
}
