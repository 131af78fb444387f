package demo

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/sim"
	"github.com/agent99/agent99/internal/telemetry"
)

// Speed is how many times as fast as real time a served demo runs.
const Speed = 10

// ServeOptions are the few settings that a served demo takes. Listen and APIToken may be empty.
type ServeOptions struct {
	Listen   string
	APIToken secret.Value
	Logger   *slog.Logger
	// Ready is called once the port is open. An error from it ends the demo.
	Ready func(*app.App, *Shop) error
}

// Serve runs the whole product against the simulator until ctx ends, and then removes its data.
func Serve(ctx context.Context, o ServeOptions) (err error) {
	dir, remove, err := tempDir()
	if err != nil {
		return err
	}
	defer remove()
	cfg := settings(dir)
	cfg.Listen, cfg.APIToken = cmp.Or(o.Listen, cfg.Listen), o.APIToken
	// A visitor gets as long to decide, and as many runs an hour, as they would in real time.
	cfg.Lifecycle.Approval.Expiry *= Speed
	cfg.Lifecycle.Remediation.MaxPerHour *= Speed

	now := time.Now()
	shop := &Shop{clock: clock.Fast{Epoch: now, Start: now, Speed: Speed}, specs: map[telemetry.Environment]sim.Spec{}}
	scenarios := &picker{shop: shop}
	agent, listener, err := app.Listen(ctx, app.Options{
		Config: cfg, Source: &shop.fleet, Inventory: &shop.fleet, Clock: shop.clock, Logger: o.Logger, Scratch: true,
		Demo: scenarios, Invitation: auth.NewInvitation(),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Close()) }()
	scenarios.agent = agent
	if err := o.Ready(agent, shop); err != nil {
		return errors.Join(err, listener.Close())
	}

	var sending sync.WaitGroup
	defer sending.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sending.Go(func() { shop.send(ctx, agent, o.Logger) })
	return agent.Serve(ctx, listener)
}
