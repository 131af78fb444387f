// Package lifecycletest has a source and targets that answer at once and do as a test tells them.
package lifecycletest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

// Shop is a telemetry.Source and a runbook.Inventory. A broken service fails its requests until it is restarted.
type Shop struct {
	// Name keeps the targets of several shops apart.
	Name  string
	Clock clock.Clock
	Edges []telemetry.Edge
	// Calls are edges that only an investigation sees. It reads both their ends as well as the services that alert.
	Calls []telemetry.Edge
	// Restart, when set, replaces a target's run. Calling effect is what restarts the service.
	Restart func(ctx context.Context, begin func(context.Context) error, effect func()) error
	// Finding, when set, is what a target says of an interrupted run.
	Finding runbook.Finding
	// Down, when set, is asked before each read, and fails it with the error it returns.
	Down func(ctx context.Context) error

	mu       sync.Mutex
	faults   map[string]*fault
	restarts map[string]int
}

type fault struct {
	since, until time.Time
	lasting      bool
}

// Break makes a service fail from two minutes ago. A restart does not cure a lasting fault.
func (s *Shop) Break(service string, lasting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults == nil {
		s.faults, s.restarts = map[string]*fault{}, map[string]int{}
	}
	s.faults[service] = &fault{since: s.Clock.Now().Add(-2 * time.Minute), lasting: lasting}
}

// Mend restarts a broken service.
func (s *Shop) Mend(service string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restarts[service]++
	if f := s.faults[service]; !f.lasting {
		f.until = s.Clock.Now()
	}
}

// Restarts counts the effects on a service.
func (s *Shop) Restarts(service string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.restarts[service]
}

func (s *Shop) errorRatio(service string, at time.Time) float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.faults[service]; f != nil && at.After(f.since) && (f.until.IsZero() || at.Before(f.until)) {
		return 0.9
	}
	return 0
}

func (s *Shop) reachable(ctx context.Context) error {
	if s.Down != nil {
		return s.Down(ctx)
	}
	return nil
}

// Gather implements telemetry.Source, for the services that alert.
func (s *Shop) Gather(ctx context.Context, q telemetry.Query) (*telemetry.Data, error) {
	data := &telemetry.Data{Source: "the shop", Range: q.Range, Edges: slices.Concat(s.Edges, s.Calls), Calls: []telemetry.Call{{Tool: "series", Purpose: "requests", Result: "read"}}}
	services := slices.Clone(q.Services)
	for _, edge := range s.Calls {
		services = append(services, edge.Caller, edge.Callee)
	}
	for _, service := range slices.Compact(slices.Sorted(slices.Values(services))) {
		rate, ratio := telemetry.Series{Service: service, Metric: telemetry.RequestRate}, telemetry.Series{Service: service, Metric: telemetry.ErrorRatio}
		for at := q.Range.To.Add(-15 * time.Minute); !at.After(q.Range.To); at = at.Add(30 * time.Second) {
			rate.Times, rate.Values = append(rate.Times, at.UnixMilli()), append(rate.Values, 20)
			ratio.Times, ratio.Values = append(ratio.Times, at.UnixMilli()), append(ratio.Values, s.errorRatio(service, at))
		}
		data.Series = append(data.Series, rate, ratio)
	}
	if err := s.reachable(ctx); err != nil {
		return nil, err
	}
	return data, nil
}

// Check implements telemetry.Source.
func (*Shop) Check(context.Context, telemetry.Environment, telemetry.Check) (*telemetry.Data, error) {
	return nil, telemetry.ErrUnsupported
}

// Health implements telemetry.Source.
func (s *Shop) Health(ctx context.Context, q telemetry.Query) (map[string]telemetry.Health, error) {
	length := q.Range.To.Sub(q.Range.From)
	health := map[string]telemetry.Health{}
	for _, service := range q.Services {
		requests := max(100, 20*length.Seconds())
		health[service] = telemetry.Health{Requests: requests, Errors: requests * s.errorRatio(service, q.Range.From.Add(length/2)), P99: 0.05}
	}
	return health, s.reachable(ctx)
}

// Dependencies implements telemetry.Source.
func (s *Shop) Dependencies(context.Context, telemetry.Query) ([]telemetry.Edge, error) {
	return s.Edges, nil
}

// Bindings implements runbook.Inventory: every service that was ever broken is a target, in every environment.
func (s *Shop) Bindings(telemetry.Environment) (bindings []runbook.Binding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range slices.Sorted(maps.Keys(s.faults)) {
		bindings = append(bindings, runbook.Binding{Service: service, Target: target{s, service}})
	}
	return bindings
}

type target struct {
	shop    *Shop
	service string
}

func (t target) Observe(context.Context, telemetry.Range) (runbook.Observation, error) {
	condition := telemetry.Running
	if t.shop.errorRatio(t.service, t.shop.Clock.Now()) > 0 {
		condition = telemetry.Exited
	}
	return runbook.Observation{Workloads: []telemetry.Workload{{Condition: condition}}}, nil
}

func (t target) Plan(_ context.Context, id runbook.ID) (runbook.Plan, error) {
	if id != runbook.Restart {
		return runbook.Plan{}, runbook.ErrUnsupported
	}
	return runbook.Plan{Target: "shop" + t.shop.Name + "/" + t.service, Action: "Restart " + t.service, Params: runbook.Params{FromReplicas: t.shop.Restarts(t.service)}}, nil
}

func (t target) Run(ctx context.Context, _ runbook.Proposal, begin func(context.Context) error) error {
	if t.shop.Restart != nil {
		return t.shop.Restart(ctx, begin, t.effect)
	}
	if err := begin(ctx); err != nil {
		return err
	}
	t.effect()
	return nil
}

func (t target) effect() { t.shop.Mend(t.service) }

func (t target) Happened(_ context.Context, p runbook.Proposal) (runbook.Finding, error) {
	switch {
	case t.shop.Finding != "":
		return t.shop.Finding, nil
	case t.shop.Restarts(t.service) > p.Params.FromReplicas:
		return runbook.Done, nil
	}
	return runbook.NotDone, nil
}
