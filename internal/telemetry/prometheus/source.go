// Package prometheus reads telemetry from Prometheus, or from a server that speaks its query API.
//
// Each read starts with a survey of which known metrics exist, under which labels, and how often they
// are sampled. A view of the survey then writes the PromQL for one environment.
package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/agent99/agent99/internal/telemetry"
)

const sourceName = "Prometheus"

// Source is a telemetry.Source.
type Source struct {
	cfg      Config
	api      v1.API
	graphURL string
	families []*family
	// gathered is the survey of the latest Gather, which spares its checks a call.
	gathered atomic.Pointer[survey]
}

var _ telemetry.Source = (*Source)(nil)

// New checks cfg and returns a source. It does not contact the server.
func New(cfg Config) (*Source, error) {
	if cfg.URL == "" {
		return nil, errors.New("prometheus.url is not set; write it like http://prometheus:9090")
	}
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	api, err := connect(cfg)
	if err != nil {
		return nil, err
	}
	graphURL := strings.TrimRight(cmp.Or(cfg.ExternalURL, cfg.URL), "/") + "/graph"
	return &Source{cfg: cfg, api: api, graphURL: graphURL, families: knownFamilies()}, nil
}

// Gather reads requests, callers' views, resources and versions in one survey and up to seven calls at once.
func (s *Source) Gather(ctx context.Context, q telemetry.Query) (*telemetry.Data, error) {
	sv, err := s.survey(ctx, q.Range, everything)
	if err != nil {
		return nil, err
	}
	s.gathered.Store(sv)
	v := s.newView(sv, q.Environment, q.Services...).along(q.Range)
	if err := v.unclear(); err != nil {
		return nil, err
	}
	t, g, vs := newTraffic(v), newGauges(v), newVersions(v)
	data := &telemetry.Data{Source: sourceName, Range: q.Range}
	note(data, sv.call, sv.partial)
	// Rates and failures share a call, so that losing the second cannot read as having none.
	answers := v.run(ctx,
		batch{"request rate and errors by service", t.terms(false, requests, failures)},
		batch{"latency by service", t.terms(false, p50, p99)},
		batch{"calls between services", t.terms(true, requests, failures, p50, p99)},
		batch{"availability and resources", g.terms()},
		batch{"versions and images", vs.terms()},
		batch{"requests and edges from prometheus.queries", append(t.ownTerms(requests, errorRatio, p50, p99), t.ownEdgeTerms()...)},
		batch{"metrics from prometheus.queries", g.ownTerms()},
	)
	if !slices.ContainsFunc(answers, func(a answer) bool { return a.err == nil }) {
		return nil, answers[0].problem()
	}
	for _, a := range answers {
		note(data, a.call(), a.problem())
	}
	t.report(data)
	g.report(data)
	vs.report(data)
	data.BlindSpots = append(data.BlindSpots, missing(data, q)...)
	v.separate(data)
	return data, nil
}

// run asks the batches that have terms at once, and then delivers their answers in order.
func (v *view) run(ctx context.Context, batches ...batch) []answer {
	batches = slices.DeleteFunc(batches, func(b batch) bool { return len(b.terms) == 0 })
	answers := make([]answer, len(batches))
	var wg sync.WaitGroup
	for i, b := range batches {
		wg.Go(func() { answers[i] = v.ask(ctx, b, v.grid) })
	}
	wg.Wait()
	for _, a := range answers {
		a.deliver(v.grid)
	}
	return answers
}

// problem is why an answer cannot be trusted in full, if it cannot.
func (a answer) problem() error {
	switch {
	case a.err != nil:
		return fmt.Errorf("read %s: %w", a.purpose, a.err)
	case len(a.partial) > 0:
		return fmt.Errorf("read all of %s: %s", a.purpose, strings.Join(a.partial, "; "))
	}
	return nil
}

// runWhole is for callers that cannot use part of an answer.
func (v *view) runWhole(ctx context.Context, batches ...batch) error {
	var problems []error
	for _, a := range v.run(ctx, batches...) {
		problems = append(problems, a.problem())
	}
	return errors.Join(problems...)
}

// note records a call, and its problem as a blind spot.
func note(data *telemetry.Data, call telemetry.Call, problem error) {
	data.Calls = append(data.Calls, call)
	if problem != nil {
		data.BlindSpots = append(data.BlindSpots, fmt.Sprintf("Prometheus could not %v.", problem))
	}
}

const noRequestMetrics = "no OpenTelemetry HTTP, RPC, span or service-graph metrics; if requests are measured under other names, set prometheus.queries.request_rate and error_ratio"

// missing names the evidence that was asked for and is not there.
func missing(data *telemetry.Data, q telemetry.Query) []string {
	measured := map[string]bool{}
	for _, series := range data.Series {
		if series.Metric == telemetry.RequestRate {
			measured[cmp.Or(series.Peer, series.Service)] = true
		}
	}
	where := ""
	if env := q.Environment.String(); env != "" {
		where = " in " + env
	}
	if len(measured) == 0 {
		return []string{"Prometheus returned no requests" + where + ". Unless a query failed, it holds " + noRequestMetrics + "."}
	}
	var spots []string
	if unseen := slices.DeleteFunc(slices.Clone(q.Services), func(service string) bool { return measured[service] }); len(unseen) > 0 {
		spots = append(spots, fmt.Sprintf("Prometheus returned no request metrics for %s%s.", strings.Join(unseen, ", "), where))
	}
	if len(data.Edges) == 0 && len(measured) > 1 {
		spots = append(spots, "Prometheus does not show who calls whom. That takes client or service-graph metrics, or prometheus.queries.edges.")
	}
	return spots
}

// Dependencies reads edges from client metrics, the service graph and the operator's own query.
func (s *Source) Dependencies(ctx context.Context, q telemetry.Query) ([]telemetry.Edge, error) {
	t, err := s.totals(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := t.runWhole(ctx, batch{"calls between services", append(t.terms(true, requests), t.ownEdgeTerms()...)}); err != nil {
		return nil, err
	}
	return t.edges(), nil
}

// totals prepares to read one figure for the whole of q.Range.
func (s *Source) totals(ctx context.Context, q telemetry.Query) (*traffic, error) {
	if q.Range.To.Sub(q.Range.From) < time.Millisecond {
		return nil, fmt.Errorf("query Prometheus: the range from %s to %s is empty", q.Range.From.Format(time.RFC3339), q.Range.To.Format(time.RFC3339))
	}
	sv, err := s.survey(ctx, q.Range, requestsOnly, q.Services...)
	if err != nil {
		return nil, err
	}
	if sv.partial != nil {
		return nil, sv.partial
	}
	v := s.newView(sv, q.Environment, q.Services...).across(q.Range)
	return newTraffic(v), v.unclear()
}

// Services lists the services whose requests were measured lately. It also tries each of the
// operator's own queries, and its error says what to change.
func (s *Source) Services(ctx context.Context) ([]string, error) {
	now := time.Now()
	t, err := s.totals(ctx, telemetry.Query{Range: telemetry.Range{From: now.Add(-recent), To: now}})
	if err != nil {
		return nil, err
	}
	if err := t.runWhole(ctx,
		batch{"request rate by service", t.terms(false, requests)},
		batch{"prometheus.queries.request_rate", t.ownTerms(requests)},
		batch{"prometheus.queries.error_ratio", t.ownTerms(errorRatio)},
		batch{"prometheus.queries.latency_p50_seconds", t.ownTerms(p50)},
		batch{"prometheus.queries.latency_p99_seconds", t.ownTerms(p99)},
		batch{"prometheus.queries.edges", t.ownEdgeTerms()},
		batch{"prometheus.queries.metrics", newGauges(t.view).ownTerms()},
	); err != nil {
		return nil, err
	}
	services, ownAnswered := map[string]bool{}, false
	for fl, readings := range t.readings {
		services[fl.service] = true
		ownAnswered = ownAnswered || slices.ContainsFunc(readings, func(r *reading) bool { return r.family == ownFamily && r.curves[requests] != nil })
	}
	switch {
	case s.cfg.Queries.RequestRate != "" && !ownAnswered:
		return nil, fmt.Errorf("prometheus.queries.request_rate returns no series with a service's name; group it by one of %s", strings.Join(t.byService, ", "))
	case len(services) == 0:
		return nil, errors.New("the server answers, but its last 10 minutes hold " + noRequestMetrics)
	}
	return slices.Sorted(maps.Keys(services)), nil
}
