package runbook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

type inventory []Binding

func (inv inventory) Bindings(telemetry.Environment) []Binding { return inv }

// fake plans every runbook but those in fails.
type fake struct {
	Target
	fails map[ID]error
	hangs bool
}

func (f fake) Plan(_ context.Context, id ID) (Plan, error) {
	return Plan{Target: "fake", Action: string(id)}, f.fails[id]
}

func (f fake) Observe(ctx context.Context, _ telemetry.Range) (Observation, error) {
	if f.hangs {
		<-ctx.Done()
		return Observation{}, ctx.Err()
	}
	return Observation{Workloads: []telemetry.Workload{{Condition: telemetry.Paused}}, Changes: []telemetry.Change{{Kind: telemetry.Deploy}}}, nil
}

func request(service string, cause brief.Cause, alerting ...string) Request {
	return Request{
		Incident: "INC-0001", Scope: Scope{Services: alerting}, Now: time.Unix(1e9, 0), Expiry: time.Minute,
		Brief: &brief.Brief{Verdict: brief.Likely, Hypotheses: []brief.Hypothesis{{Service: service, Cause: cause}}},
	}
}

func proposed(t *testing.T, b Binding, r Request) (ID, string) {
	answer := NewCatalog(inventory{b}).Propose(t.Context(), r)
	require.NotEqual(t, answer.Proposal == nil, answer.Refusal == "", "a proposal or a refusal")
	if answer.Proposal == nil {
		return "", answer.Refusal
	}
	return answer.Proposal.Runbook, ""
}

func TestEachCauseHasItsRunbook(t *testing.T) {
	want := map[brief.Cause]ID{
		brief.Crash: Restart, brief.CPU: Restart, brief.Memory: Restart, brief.ExhaustedPool: Restart, brief.SlowDependency: Restart,
		brief.NoisyNeighbour: Restart, brief.BadDeploy: Rollback, brief.Load: Scale,
	}
	for _, cause := range brief.Causes {
		id, _ := proposed(t, Binding{Service: "cart", Target: fake{}}, request("cart", cause, "cart"))
		require.Equal(t, want[cause], id, cause)
	}
}

func TestPropose(t *testing.T) {
	on := func(id ID) []Fix { return []Fix{{id, "cart"}} }
	for name, c := range map[string]struct {
		cause         brief.Cause
		prefer, avoid []Fix
		allowed       []Definition
		fails         map[ID]error
		want          ID
		refusal       string
	}{
		"falls through what is unsupported":  {cause: brief.CPU, fails: map[ID]error{Restart: Unsupported("paused")}, want: Scale},
		"falls through what is avoided":      {cause: brief.CPU, avoid: on(Restart), want: Scale},
		"stops at a platform that is down":   {cause: brief.CPU, fails: map[ID]error{Restart: errors.New("timeout")}, refusal: "timeout"},
		"says why each candidate is out":     {cause: brief.CPU, avoid: on(Restart), fails: map[ID]error{Scale: Unsupported("at its limit")}, refusal: "did not help before.*at its limit"},
		"prefers what helped before":         {cause: brief.Memory, prefer: on(Rollback), want: Rollback},
		"prefers even for an unknown cause":  {cause: brief.Unknown, prefer: on(Restart), want: Restart},
		"avoids before it prefers":           {cause: brief.Crash, prefer: on(Restart), avoid: on(Restart), refusal: "did not help"},
		"prefers nothing for a third party":  {cause: brief.ThirdParty, prefer: on(Restart), refusal: `causes: \[third_party\]`},
		"prefers nothing on another service": {cause: brief.Errors, prefer: []Fix{{Restart, "redis"}}, refusal: "No built-in runbook"},
		"prefers nothing that is forbidden":  {cause: brief.Crash, prefer: on(Rollback), allowed: BuiltIn[:1], want: Restart},
		"shows how to allow a runbook":       {cause: brief.BadDeploy, allowed: BuiltIn[:1], refusal: `runbooks: \["restart-service", "rollback"\]`},
		"takes an empty list as none":        {cause: brief.Crash, allowed: []Definition{}, refusal: "does not allow"},
		"offers the operator's own":          {cause: brief.Disk, allowed: []Definition{{ID: "prune", Causes: []brief.Cause{brief.Disk}}}, want: "prune"},
	} {
		t.Run(name, func(t *testing.T) {
			r := request("cart", c.cause, "cart")
			r.Prefer, r.Avoid = c.prefer, c.avoid
			id, refusal := proposed(t, Binding{Service: "cart", Runbooks: c.allowed, Target: fake{fails: c.fails}}, r)
			require.Equal(t, c.want, id)
			require.Regexp(t, c.refusal, refusal)
		})
	}
}

func TestNothingWidensTheScope(t *testing.T) {
	services := []string{"cart", "redis", "payment", telemetry.OwnService}
	service, ids := rapid.SampledFrom(services), rapid.SampledFrom([]ID{Restart, Rollback, Scale, "drop-table"})
	fixes := rapid.SliceOf(rapid.Custom(func(t *rapid.T) Fix { return Fix{ids.Draw(t, "id"), service.Draw(t, "service")} }))
	rapid.Check(t, func(t *rapid.T) {
		inv := inventory{}
		for _, name := range services {
			inv = append(inv, Binding{Service: name, Target: fake{}, Runbooks: BuiltIn[rapid.IntRange(0, 3).Draw(t, "allowed"):],
				For: rapid.SliceOfN(rapid.SampledFrom([]string{"cart", "payment", "*"}), 0, 1).Draw(t, "for")})
		}
		r := request(service.Draw(t, "top"), rapid.SampledFrom(brief.Causes).Draw(t, "cause"), rapid.SliceOfN(service, 0, 2).Draw(t, "alerting")...)
		r.Brief.Verdict = rapid.SampledFrom([]brief.Verdict{brief.Likely, brief.Likely, brief.Ambiguous, brief.NotAnOutage}).Draw(t, "verdict")
		r.Prefer, r.Avoid = fixes.Draw(t, "prefer"), fixes.Draw(t, "avoid")
		p := NewCatalog(inv).Propose(t.Context(), r).Proposal
		if p == nil {
			return
		}
		b := inv[slices.Index(services, p.Service)]
		require.Equal(t, brief.Likely, r.Brief.Verdict)
		require.Equal(t, r.Brief.Hypotheses[0].Service, p.Service)
		require.NotEqual(t, telemetry.OwnService, p.Service)
		require.NotContains(t, r.Avoid, Fix{p.Runbook, p.Service})
		require.True(t, slices.ContainsFunc(b.Runbooks, func(d Definition) bool { return d.ID == p.Runbook }))
		require.True(t, slices.Contains(r.Scope.Services, p.Service) || len(b.For) == 1 && (b.For[0] == "*" || slices.Contains(r.Scope.Services, b.For[0])))
	})
}

func TestTargetFollowsTheConfig(t *testing.T) {
	catalog := NewCatalog(inventory{{Service: "cart", Runbooks: BuiltIn[:1], Target: fake{}}})
	for fix, want := range map[Fix]error{{Restart, "cart"}: nil, {Rollback, "cart"}: ErrChanged, {Restart, "gone"}: ErrChanged} {
		_, err := catalog.Target(Proposal{Runbook: fix.Runbook, Service: fix.Service})
		require.ErrorIs(t, err, want)
	}
}

func TestHashCoversTheAction(t *testing.T) {
	p := Proposal{Incident: "INC-0001", Runbook: Scale, Service: "cart", ExpiresAt: time.Unix(1e9, 0)}.Sealed()
	for i, edit := range []func(*Proposal){
		func(p *Proposal) { p.Params.ToReplicas++ }, func(p *Proposal) { p.Params.Identity = "other" }, func(p *Proposal) { p.Target = "other" },
		func(p *Proposal) { p.Environment.Name = "prod" }, func(p *Proposal) { p.Incident = "INC-0002" }, func(p *Proposal) { p.ExpiresAt = time.Unix(2e9, 0) },
	} {
		edited := p
		edit(&edited)
		require.NotEqual(t, p.Hash, edited.Sealed().Hash, i)
	}
	p.Reason, p.ExpiresAt = "reworded", p.ExpiresAt.In(time.FixedZone("", 3600))
	require.Equal(t, p.Hash, p.Sealed().Hash)
}

func TestObserveOutlastsHungTargets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inv inventory
		for i := range 100 {
			inv = append(inv, Binding{Service: fmt.Sprint("hung", i), Target: fake{hangs: true}})
		}
		start := time.Now()
		data := NewCatalog(append(inv, Binding{Service: "cart", Target: fake{}})).Observe(t.Context(), Scope{Services: []string{"cart"}}, telemetry.Range{})
		require.Equal(t, observeTimeout, time.Since(start))
		require.Equal(t, []telemetry.Workload{{Service: "cart", Condition: telemetry.Paused}}, data.Workloads)
		require.Equal(t, []telemetry.Change{{Service: "cart", Kind: telemetry.Deploy}}, data.Changes)
		require.Len(t, data.BlindSpots, 1)
		require.Contains(t, data.BlindSpots[0], "hung4 and 95 more")
	})
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		limits   Limits
		from, to int
	}{{Limits{10, 0}, 3, 6}, {Limits{5, 0}, 3, 5}, {Limits{10, 1}, 3, 4}, {Limits{3, 1}, 3, 0}, {Limits{3, 1}, 0, 0}, {Limits{}, 1, 0}} {
		to, err := c.limits.Next(c.from)
		require.Equal(t, c.to, to)
		require.Equal(t, c.to == 0, errors.Is(err, ErrUnsupported))
	}
	require.ErrorIs(t, Limits{MaxReplicas: 3}.Allow(Params{ToReplicas: 4}), ErrChanged)
}
