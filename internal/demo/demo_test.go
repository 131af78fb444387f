package demo_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/demo"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/sim"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, demo.ChildCommand) {
		if err := demo.Child(context.Background(), os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(1)
	}
	m.Run()
}

func play(t *testing.T, scenario string, kill demo.KillPoint) *demo.Result {
	t.Helper()
	spec := sim.Spec{Scenario: scenario, Seed: 1, Start: time.Date(2026, 3, 10, 14, 0, 0, 0, time.UTC)}
	result, err := demo.Play(t.Context(), demo.Script{Spec: spec, Kill: kill})
	require.NoError(t, err)
	return result
}

func TestAKilledProcessIsResumedWithOneEffect(t *testing.T) {
	for point, before := range map[demo.KillPoint]int{demo.WhileParked: 0, demo.BeforeEffect: 0, demo.AfterEffect: 1, demo.WhileVerifying: 1} {
		t.Run(string(point), func(t *testing.T) {
			r := play(t, "email-timeout", point)
			require.Empty(t, r.Faults())
			require.Equal(t, "signal: killed", r.Killed.Status)
			require.Equal(t, before, r.Killed.Effects)
			require.Len(t, r.Actions, 1)
			resumed := slices.ContainsFunc(r.Events, func(e incident.Event) bool { return e.Kind == incident.Resumed })
			require.Equal(t, point == demo.BeforeEffect || point == demo.AfterEffect, resumed, "only work under way has to be resumed")
		})
	}
}

func TestARunWithNoActionNeverReachesItsKillPoint(t *testing.T) {
	r := play(t, "cert-expiry", demo.AfterEffect)
	require.Nil(t, r.Killed)
	require.Equal(t, incident.Escalated, r.Incident.State)
	require.Empty(t, r.Actions)
}

func TestFaultsNameEachWayOfGoingWrong(t *testing.T) {
	good := play(t, "payment-down", "")
	require.Empty(t, good.Faults())
	require.Equal(t, incident.Verified, good.Incident.Outcome)
	for want, spoil := range map[string]func(*demo.Result){
		"the brief said":     func(r *demo.Result) { r.Truth.Cause = brief.Memory },
		"would not help":     func(r *demo.Result) { r.Truth.Fix = runbook.Rollback },
		"ended as failed":    func(r *demo.Result) { r.Incident.Outcome = incident.Failed },
		"nothing had healed": func(r *demo.Result) { r.Actions = nil },
		"was repeated":       func(r *demo.Result) { r.Actions = slices.Concat(r.Actions, r.Actions) },
	} {
		r, inc := *good, *good.Incident
		r.Incident = &inc
		spoil(&r)
		require.Contains(t, strings.Join(r.Faults(), "; "), want)
	}
}

func TestAServedDemoOpensAnIncidentForEachLaunch(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ready, ended := make(chan *app.App, 1), make(chan error, 1)
	go func() {
		ended <- demo.Serve(ctx, demo.ServeOptions{
			Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
			Ready: func(agent *app.App, shop *demo.Shop) error {
				for seed := range int64(2) {
					if _, err := shop.Launch(ctx, "cart-redis-loss", seed); err != nil {
						return err
					}
				}
				ready <- agent
				return nil
			},
		})
	}()
	var agent *app.App
	select {
	case agent = <-ready:
	case err := <-ended:
		require.FailNow(t, "the demo ended", "%v", err)
	}

	cfg := agent.Config()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, cfg.PublicURL+"/api/v1/incidents?state=awaiting_approval", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+string(cfg.APIToken))
	var list api.IncidentList
	require.Eventually(t, func() bool {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return json.NewDecoder(response.Body).Decode(&list) == nil && list.Total == 2
	}, time.Minute, 50*time.Millisecond)
	require.NotEqual(t, list.Incidents[0].Environment, list.Incidents[1].Environment)
	require.Equal(t, "redis", list.Incidents[0].Lead.Service)

	stop()
	require.NoError(t, <-ended)
	require.NoDirExists(t, cfg.DataDir)
}
