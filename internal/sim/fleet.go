package sim

import (
	"context"
	"fmt"
	"sync"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

// Fleet puts several worlds behind one telemetry.Source and one runbook.Inventory, told apart by
// their environments. Its zero value is empty, and it is safe for concurrent use.
type Fleet struct {
	mu     sync.RWMutex
	worlds map[telemetry.Environment]*World
}

// Add puts a world in the fleet, in place of any other in the same environment.
func (f *Fleet) Add(w *World) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.worlds == nil {
		f.worlds = map[telemetry.Environment]*World{}
	}
	f.worlds[w.spec.Environment] = w
}

func (f *Fleet) find(env telemetry.Environment) (*World, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if w := f.worlds[env]; w != nil {
		return w, nil
	}
	return nil, fmt.Errorf("the simulator runs nothing in the environment %q", env)
}

// Gather implements telemetry.Source.
func (f *Fleet) Gather(ctx context.Context, q telemetry.Query) (*telemetry.Data, error) {
	w, err := f.find(q.Environment)
	if err != nil {
		return nil, err
	}
	return w.Gather(ctx, q)
}

// Check implements telemetry.Source.
func (f *Fleet) Check(ctx context.Context, env telemetry.Environment, c telemetry.Check) (*telemetry.Data, error) {
	w, err := f.find(env)
	if err != nil {
		return nil, err
	}
	return w.Check(ctx, env, c)
}

// Health implements telemetry.Source.
func (f *Fleet) Health(ctx context.Context, q telemetry.Query) (map[string]telemetry.Health, error) {
	w, err := f.find(q.Environment)
	if err != nil {
		return nil, err
	}
	return w.Health(ctx, q)
}

// Dependencies implements telemetry.Source. Every world is the same shop.
func (f *Fleet) Dependencies(context.Context, telemetry.Query) ([]telemetry.Edge, error) {
	return edges(), nil
}

// Bindings implements runbook.Inventory.
func (f *Fleet) Bindings(env telemetry.Environment) []runbook.Binding {
	w, err := f.find(env)
	if err != nil {
		return nil
	}
	return w.Bindings(env)
}
