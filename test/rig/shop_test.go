//go:build real || bench

package rig

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/prometheus"
	"github.com/agent99/agent99/test/programs"
)

const (
	ordersPerSecond = 10
	// baseline is how long a shop runs well before it is broken.
	baseline = 30 * time.Second
)

type service struct {
	name string
	// timeout is longer in a caller than in its callees, so that each sees the failure below it.
	timeout string
	waits   int
	calls   []string
}

var services = []service{
	{name: "payment", timeout: "1s", waits: 4},
	{name: "cart", timeout: "1s", waits: 1},
	{name: "checkout", timeout: "2s", waits: 1, calls: []string{"cart", "payment"}},
	{name: "frontend", timeout: "5s", waits: 1, calls: []string{"checkout"}},
}

// A shop is the services of one environment, and the address of the agent that watches them.
type shop struct {
	*rig
	environment string
	addrs       map[string]string
	agentAddr   string
}

func (r *rig) openShop(t testing.TB, environment string) *shop {
	s := &shop{rig: r, environment: environment, addrs: map[string]string{}, agentAddr: programs.StableAddr(t)}
	for _, service := range services {
		s.addrs[service.name] = programs.StableAddr(t)
		s.run(t, service)
	}
	return s
}

func (s *shop) container(service string) string { return s.environment + "-" + service }

func (s *shop) run(t testing.TB, spec service) {
	args := []string{
		"run", "--detach", "--name", s.container(spec.name), "--label", "shop=" + s.container(spec.name), "--network", "host", goodImage,
		"-name", spec.name, "-listen", s.addrs[spec.name], "-timeout", spec.timeout, "-waits", strconv.Itoa(spec.waits),
	}
	for _, callee := range spec.calls {
		args = append(args, "-call", callee+"="+s.addrs[callee])
	}
	s.docker.Run(t, args...)
	programs.AwaitHTTP(t, "http://"+s.addrs[spec.name]+"/metrics")
}

// sendCustomers orders at a steady rate until the test ends, however slow the answers are.
func (s *shop) sendCustomers(t testing.TB) {
	ctx, cancel := context.WithCancel(context.Background())
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	var customers sync.WaitGroup
	t.Cleanup(func() { cancel(); customers.Wait() })
	order := func() {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.addrs["frontend"]+"/order", nil) // The address is valid.
		if resp, err := client.Do(req); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
	}
	customers.Go(func() {
		for tick := time.Tick(time.Second / ordersPerSecond); ctx.Err() == nil; <-tick {
			customers.Go(order)
		}
	})
}

func (s *shop) source(t testing.TB) *prometheus.Source {
	source, err := prometheus.New(prometheus.Config{URL: s.prometheus})
	require.NoError(t, err)
	return source
}

// awaitBaseline waits until Prometheus has seen each service take orders for long enough.
func (s *shop) awaitBaseline(t testing.TB, length time.Duration) {
	source := s.source(t)
	q := telemetry.Query{Environment: telemetry.Environment{Name: s.environment}}
	for _, service := range services {
		q.Services = append(q.Services, service.name)
	}
	time.Sleep(time.Until(s.started.Add(length)))
	programs.Await(t, patience, "a baseline", func() bool {
		time.Sleep(time.Second)
		q.Range = telemetry.Range{From: time.Now().Add(-10 * time.Minute), To: time.Now()}
		health, err := source.Health(t.Context(), q)
		require.NoError(t, err)
		return !slices.ContainsFunc(q.Services, func(service string) bool { return health[service].Requests < ordersPerSecond*length.Seconds() })
	})
}

// A journal is what the Docker engine did to containers. The engine itself remembers only 256 events.
type journal struct {
	events *programs.Process
	shop   *shop
}

func (s *shop) watchDocker(t testing.TB) journal {
	since := strconv.FormatFloat(float64(time.Now().UnixMilli())/1000, 'f', 3, 64)
	return journal{programs.Start(t, s.docker.Command("docker", "events", "--since", since,
		"--filter", "event=start", "--format", "{{.Actor.Attributes.shop}} {{.Actor.Attributes.image}}")), s}
}

// starts lists each start or restart of the shop's containers, as "payment shop:1.0".
func (j journal) starts() []string {
	var starts []string
	for line := range strings.Lines(j.events.Output()) {
		if start, ok := strings.CutPrefix(strings.TrimSpace(line), j.shop.environment+"-"); ok {
			starts = append(starts, start)
		}
	}
	return starts
}
