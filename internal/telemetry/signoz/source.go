// Package signoz reads telemetry through SigNoz's MCP server. Everything is aggregated at the
// source, so the number of calls does not depend on the number of services.
//
// Request rates, errors and latency, and with them every recovery check, use SigNoz's query builder.
// The rest needs joins or regular expressions, and so is SQL on its ClickHouse tables.
package signoz

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	name = "SigNoz"
	// These are the only tools that a Source can call. Both are read-only.
	queryTool    Tool = "signoz_execute_builder_query"
	servicesTool Tool = "signoz_list_services"
)

// Source is a telemetry.Source.
type Source struct {
	client    *Client
	publicURL string
	census    atomic.Pointer[census]
	now       func() time.Time
}

// New checks the settings and makes no request.
func New(cfg Config) (*Source, error) {
	client, err := NewClient(cfg, Access{
		Key: cfg.APIKey, Setting: "signoz.api_key (SIGNOZ_API_KEY)", Role: "signoz-viewer",
		Tools: []Tool{queryTool, servicesTool},
	})
	if err != nil {
		return nil, err
	}
	return &Source{client: client, publicURL: strings.TrimRight(cfg.PublicURL, "/"), now: time.Now}, nil
}

// Services lists those that sent spans in the last hour. It proves the address and the key, which a
// handshake does not.
func (s *Source) Services(ctx context.Context) ([]string, error) {
	args := struct {
		TimeRange string `json:"timeRange"`
		Offset    int    `json:"offset"`
		Limit     int    `json:"limit"`
	}{TimeRange: "1h", Limit: 1000}
	var names []string
	for {
		var page struct {
			Data       []struct{ ServiceName string }
			Pagination struct{ NextOffset int }
		}
		if err := s.client.Call(ctx, servicesTool, args, &page); err != nil {
			return nil, err
		}
		for _, service := range page.Data {
			names = append(names, service.ServiceName)
		}
		if page.Pagination.NextOffset <= args.Offset {
			return sorted(names), nil
		}
		args.Offset = page.Pagination.NextOffset
	}
}

// part is one call of a reading.
type part struct {
	purpose string
	read    func(context.Context) (*telemetry.Data, error)
}

// run returns what was read with the call on record, which it is even after an error.
func (p part) run(ctx context.Context) (*telemetry.Data, error) {
	start := time.Now()
	data, err := p.read(ctx)
	call := telemetry.Call{Tool: string(queryTool), Purpose: p.purpose, Took: time.Since(start)}
	if err != nil {
		call.Result, call.Failed = err.Error(), true
		return &telemetry.Data{Calls: []telemetry.Call{call}}, err
	}
	call.Result = describe(data)
	data.Calls = []telemetry.Call{call}
	return data, nil
}

func describe(d *telemetry.Data) string {
	for _, kind := range []struct {
		n    int
		name string
	}{{len(d.Series), "series"}, {len(d.Operations), "operations"}, {len(d.Logs), "log patterns"}, {len(d.Changes), "deploys"}, {len(d.Edges), "edges"}} {
		if kind.n > 0 {
			return fmt.Sprintf("%s: %d", kind.name, kind.n)
		}
	}
	return "nothing"
}

// scopeOf resolves q's environment from a recent census, or else takes one and records the call in data.
func (s *Source) scopeOf(ctx context.Context, q telemetry.Query, data *telemetry.Data) (scope, error) {
	if c := s.recentCensus(q.Range); c != nil {
		return c.scope(q.Environment, q.Services), nil
	}
	return s.freshScope(ctx, q, data)
}

func (s *Source) freshScope(ctx context.Context, q telemetry.Query, data *telemetry.Data) (scope, error) {
	var sc scope
	record, err := part{"services and where they run", func(ctx context.Context) (*telemetry.Data, error) {
		c, err := s.takeCensus(ctx, q.Range)
		if err == nil {
			sc = c.scope(q.Environment, q.Services)
		}
		return &telemetry.Data{}, err
	}}.run(ctx)
	if err == nil {
		record.Calls[0].Result = fmt.Sprintf("services: %d", len(sc.services))
	}
	data.Merge(record)
	return sc, err
}

// Gather learns where services run, and then reads seven kinds of evidence at once. Without the
// first it reads nothing, since it could not keep environments apart.
func (s *Source) Gather(ctx context.Context, q telemetry.Query) (*telemetry.Data, error) {
	data := &telemetry.Data{Source: name}
	sc, err := s.freshScope(ctx, q, data)
	if err = cmp.Or(err, sc.unclear); err != nil {
		return data, err
	}
	r := s.newReading(sc, q.Range)
	data.Range, data.BlindSpots = r.over, sc.blindSpots
	parts := r.parts()
	results, errs := make([]*telemetry.Data, len(parts)), make([]error, len(parts))
	var wg sync.WaitGroup
	for i, p := range parts {
		wg.Go(func() { results[i], errs[i] = p.run(ctx) })
	}
	wg.Wait()
	failed := 0
	for i, result := range results {
		data.Merge(result)
		if errs[i] != nil {
			failed++
			data.BlindSpots = append(data.BlindSpots, fmt.Sprintf("The %s could not be read: %v.", parts[i].purpose, errs[i]))
		}
	}
	if failed == len(parts) {
		return data, errs[0]
	}
	return data, nil
}

// parts must run concurrently: the calls are named by what the operations reveal.
func (r *reading) parts() []part {
	peers := make(chan directory, 1)
	return []part{
		{"request rates, errors and latency", r.requests},
		{"spans by operation and parent", func(ctx context.Context) (*telemetry.Data, error) {
			data, learned, err := r.operations(ctx)
			peers <- learned
			return data, err
		}},
		{"calls to dependencies", func(ctx context.Context) (*telemetry.Data, error) {
			return r.calls(ctx, func() directory { return <-peers })
		}},
		{"service map", r.edges},
		{"resource metrics", r.metrics},
		{"log patterns", r.logs},
		{"service versions", r.deploys},
	}
}

// Check reads one signal of one service. It is one call when it follows Gather, and else takes a census first.
func (s *Source) Check(ctx context.Context, env telemetry.Environment, c telemetry.Check) (*telemetry.Data, error) {
	read, ok := map[telemetry.Signal]func(*reading, context.Context) (*telemetry.Data, error){
		telemetry.Logs:    (*reading).logs,
		telemetry.Metrics: (*reading).metrics,
		telemetry.Traces: func(r *reading, ctx context.Context) (*telemetry.Data, error) {
			data, _, err := r.operations(ctx)
			if err == nil {
				data.Operations = data.Select(telemetry.Check{Signal: c.Signal, Service: c.Service}).Operations
			}
			return data, err
		},
	}[c.Signal]
	if !ok {
		return nil, fmt.Errorf("%q: %w", c.Signal, telemetry.ErrUnsupported)
	}
	data := &telemetry.Data{Source: name}
	sc, err := s.scopeOf(ctx, telemetry.Query{Environment: env, Range: c.Range, Services: []string{c.Service}}, data)
	if err = cmp.Or(err, sc.unclear); err != nil {
		return data, err
	}
	r := s.newReading(sc, c.Range)
	r.only, r.match, data.Range = sc.focus, c.Match, r.over
	result, err := part{fmt.Sprintf("%s of %s", c.Signal, c.Service), func(ctx context.Context) (*telemetry.Data, error) { return read(r, ctx) }}.run(ctx)
	data.Merge(result)
	return data, err
}

// Dependencies returns who called whom, by SigNoz's service map.
func (s *Source) Dependencies(ctx context.Context, q telemetry.Query) ([]telemetry.Edge, error) {
	sc, err := s.scopeOf(ctx, q, &telemetry.Data{})
	if err != nil {
		return nil, err
	}
	data, err := s.newReading(sc, q.Range).edges(ctx)
	if err != nil {
		return nil, err
	}
	return data.Edges, nil
}
