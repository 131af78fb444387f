package lifecycle

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/telemetry"
)

const (
	// graphWait is how long webhooks wait for an environment's first graph. A source that is slower
	// holds up no later one.
	graphWait     = 2 * time.Second
	graphTimeout  = 20 * time.Second
	graphLife     = 5 * time.Minute
	emptyLife     = 15 * time.Second
	graphLookback = time.Hour
	maxGraphs     = 1000
)

// graphs caches each environment's dependency graph for grouping. An old graph is used while a new
// one is fetched, and is kept if that fails.
type graphs struct {
	source telemetry.Source
	clock  clock.Clock
	logger *slog.Logger
	slots  chan struct{}

	mu      sync.Mutex
	entries map[telemetry.Environment]*cachedGraph
}

type cachedGraph struct {
	graph incident.Graph
	// awaited is when webhooks stop waiting for the first fetch.
	awaited time.Time
	expires time.Time
	// fetching is closed when the fetch under way ends, and nil when there is none.
	fetching chan struct{}
}

func newGraphs(source telemetry.Source, c clock.Clock, logger *slog.Logger) *graphs {
	return &graphs{source: source, clock: c, logger: logger, slots: make(chan struct{}, 4), entries: map[telemetry.Environment]*cachedGraph{}}
}

// get returns the graph of env, or an empty one if none can be had before ctx ends.
func (g *graphs) get(ctx context.Context, env telemetry.Environment) incident.Graph {
	if g.source == nil {
		return incident.Graph{}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	entry := g.entries[env]
	if entry == nil {
		if len(g.entries) >= maxGraphs {
			clear(g.entries)
		}
		entry = &cachedGraph{awaited: time.Now().Add(graphWait)}
		g.entries[env] = entry
	}
	if entry.fetching == nil && !g.clock.Now().Before(entry.expires) {
		entry.fetching = make(chan struct{})
		go g.fetch(context.WithoutCancel(ctx), env, entry)
	}
	if fetching := entry.fetching; fetching != nil && entry.expires.IsZero() {
		g.mu.Unlock()
		select {
		case <-fetching:
		case <-time.After(time.Until(entry.awaited)):
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
	return entry.graph
}

func (g *graphs) fetch(ctx context.Context, env telemetry.Environment, entry *cachedGraph) {
	ctx, cancel := context.WithTimeout(ctx, graphTimeout)
	defer cancel()
	g.slots <- struct{}{}
	now := g.clock.Now()
	edges, err := g.source.Dependencies(ctx, telemetry.Query{Environment: env, Range: telemetry.Range{From: now.Add(-graphLookback), To: now}})
	<-g.slots
	if err != nil {
		g.logger.WarnContext(ctx, "could not read the dependency graph for grouping", "environment", env, "error", err)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	entry.expires = g.clock.Now().Add(emptyLife)
	if len(edges) > 0 {
		entry.graph, entry.expires = incident.NewGraph(edges), now.Add(graphLife)
	}
	close(entry.fetching)
	entry.fetching = nil
}
