// Package demo runs the production lifecycle against the simulator: by itself on a clock that jumps,
// across a SIGKILL, or served to a browser on a clock that runs fast.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/sim"
	"github.com/agent99/agent99/internal/store"
)

const (
	// linger is how long a run goes on after its incident has ended. Senders hold back a group's
	// later alerts for five minutes, and those may reopen the incident or open another.
	linger = 6 * time.Minute
	// patience is the simulated time after which a run is given up.
	patience = 90 * time.Minute
	// maxRows is more incidents, and more events, than any run has.
	maxRows = 1000
)

// approver is the simulated person, who approves whatever is proposed.
var approver = incident.Actor{Name: "on-call", Via: "demo"}

// Script says what to play.
type Script struct {
	sim.Spec
	// Dir is the data folder, with whatever earlier runs left in memory. Empty means a temporary one.
	Dir string `json:"dir,omitempty"`
	// Past, if set, is a data folder that the temporary one starts as a copy of.
	Past string `json:"-"`
	// RecordCause has the person close the incident with the true cause, unless a fix was verified for it.
	RecordCause bool `json:"record_cause,omitempty"`
	// Kill, if set, has a child process begin the run and be killed there. The program must answer to ChildCommand.
	Kill KillPoint `json:"kill,omitempty"`
	// Model is nil for the engine alone.
	Model *reason.Config `json:"-"`
}

// Result is what happened in a run.
type Result struct {
	Truth sim.Truth `json:"truth"`
	// Incident is the first that the run opened, as it ended, and Incidents how many were not merged into another.
	Incident  *incident.Incident `json:"incident"`
	Incidents int                `json:"incidents"`
	Events    []incident.Event   `json:"events"`
	// FirstBrief is the brief before any late alert revised it.
	FirstBrief *brief.Brief `json:"first_brief"`
	// Offers are all that was proposed, in any of the incidents, and Actions all that the targets saw.
	Offers  []Offer      `json:"offers"`
	Actions []sim.Action `json:"actions"`
	// BriefWall is the wall time from the first webhook to the stored brief, and EffectWall from the approval to the recorded effect.
	BriefWall  time.Duration `json:"brief_wall"`
	EffectWall time.Duration `json:"effect_wall"`
	// Killed is set if a process was killed.
	Killed *Killed `json:"killed,omitempty"`
}

// Offer is a proposal with the confidence that stood behind it.
type Offer struct {
	runbook.Fix
	Hash       string  `json:"hash"`
	Confidence float64 `json:"confidence"`
}

// Play runs a scenario to its end, approving each proposal after a while.
func Play(ctx context.Context, s Script) (*Result, error) {
	if s.Dir == "" {
		dir, remove, err := tempDir()
		if err != nil {
			return nil, err
		}
		defer remove()
		if s.Dir = dir; s.Past != "" {
			if err := os.CopyFS(dir, os.DirFS(s.Past)); err != nil {
				return nil, fmt.Errorf("copy the data folder: %w", err)
			}
		}
	}
	from := progress{Now: s.Start}
	if s.Kill != "" {
		var err error
		if s, from, err = playUntilKilled(ctx, s); err != nil || from.Killed == nil {
			return &from.Result, err
		}
	}
	p := &player{Script: s, progress: from}
	if err := p.open(ctx); err != nil {
		return nil, err
	}
	err := p.play(ctx)
	return &p.Result, cmp.Or(err, p.agent.Close())
}

// progress is how far a run has come. It is all that one process hands to the next, besides the data folder.
type progress struct {
	Result
	Now time.Time `json:"now"`
	// Delivered is the time of the last webhook that was acknowledged.
	Delivered time.Time `json:"delivered"`
}

// player moves the clock, delivers the shop's webhooks and acts as the person on call.
type player struct {
	Script
	progress
	// halt is set in a process that is to be killed, and stops the player at the script's kill point.
	halt context.CancelCauseFunc

	clock *clock.Manual
	world *sim.World
	agent *app.App
	// opened are the run's incidents, oldest first.
	opened []*incident.Incident
	// due is when the lifecycle next has work.
	due time.Time
}

func (p *player) open(ctx context.Context) (err error) {
	p.clock = clock.NewManual(p.Now)
	if p.world, err = sim.New(p.Spec, p.clock); err != nil {
		return err
	}
	p.Truth, p.due = p.world.Truth(), p.Now
	cfg := settings(p.Dir)
	if p.Model != nil {
		cfg.Model = *p.Model
	}
	p.agent, err = app.Start(ctx, app.Options{Config: cfg, Source: p.world, Inventory: p.inventory(), Clock: p.clock, Scratch: true})
	return err
}

func (p *player) play(ctx context.Context) error {
	for {
		if err := p.step(ctx); err != nil {
			return err
		}
		if p.over() {
			return p.conclude(ctx)
		}
		if p.Now.Sub(p.Start) > patience {
			return fmt.Errorf("%s with seed %d had not ended after %s of simulated time", p.Scenario, p.Seed, patience)
		}
		p.Now = p.next()
		p.clock.Set(p.Now)
	}
}

// step does all that is due at the clock's time.
func (p *player) step(ctx context.Context) error {
	began := time.Now()
	// The lifecycle's own work comes first, so that it never races with a webhook of the same instant.
	if !p.due.IsZero() && !p.due.After(p.Now) {
		if err := p.settle(ctx); err != nil {
			return err
		}
	}
	sent := slices.DeleteFunc(p.world.Webhooks(), func(h sim.Webhook) bool { return !h.At.After(p.Delivered) })
	for _, hook := range sent {
		if err := deliver(ctx, p.agent, hook); err != nil {
			return err
		}
		p.Delivered = hook.At
		if err := p.settle(ctx); err != nil {
			return err
		}
		if p.BriefWall == 0 && p.FirstBrief != nil {
			p.BriefWall = time.Since(began)
		}
	}
	for _, inc := range p.opened {
		if p.halt != nil && p.Kill.reachedBy(inc) {
			return errHalted
		}
		if inc.State == incident.AwaitingApproval && !p.decidesAt(inc).After(p.Now) {
			return p.approve(ctx, inc)
		}
	}
	return nil
}

func (p *player) approve(ctx context.Context, inc *incident.Incident) error {
	began := time.Now()
	if _, err := p.agent.Engine.Decide(ctx, inc.ID, incident.Decision{ProposalHash: inc.Proposal.Hash, Approved: true, By: approver}); err != nil {
		return fmt.Errorf("approve %s: %w", inc.ID, err)
	}
	if err := p.settle(ctx); err != nil {
		return err
	}
	p.EffectWall = cmp.Or(p.EffectWall, time.Since(began))
	return nil
}

// decidesAt gives the person between 20 seconds and 3 minutes to read a proposal.
func (p *player) decidesAt(inc *incident.Incident) time.Time {
	seconds := 20 + rand.New(rand.NewPCG(uint64(p.Seed), uint64(len(p.Scenario)))).IntN(160)
	return inc.Proposal.ProposedAt.Add(time.Duration(seconds) * time.Second)
}

// settle lets the lifecycle finish its due work, and then reads the run's incidents.
func (p *player) settle(ctx context.Context) (err error) {
	if p.due, err = p.agent.Engine.Settle(ctx); err != nil {
		return err
	}
	all, _, err := p.agent.Store.Incidents(ctx, store.Filter{Limit: maxRows})
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(s incident.Summary) bool { return s.OpenedAt.Before(p.Start) || s.Outcome == incident.Merged })
	slices.SortFunc(all, func(a, b incident.Summary) int { return cmp.Compare(a.ID, b.ID) })
	p.opened = nil
	for _, summary := range all {
		inc, err := p.agent.Engine.Incident(ctx, summary.ID)
		if err != nil {
			return err
		}
		p.opened = append(p.opened, inc)
		p.observe(inc)
	}
	return nil
}

func (p *player) observe(inc *incident.Incident) {
	p.FirstBrief = cmp.Or(p.FirstBrief, inc.Brief)
	if inc.State != incident.AwaitingApproval {
		return
	}
	top, _ := inc.Brief.Top()
	offer := Offer{runbook.Fix{Runbook: inc.Proposal.Runbook, Service: inc.Proposal.Service}, inc.Proposal.Hash, top.Confidence}
	if i := slices.IndexFunc(p.Offers, func(o Offer) bool { return o.Hash == offer.Hash }); i >= 0 {
		p.Offers[i].Confidence = max(p.Offers[i].Confidence, offer.Confidence)
	} else {
		p.Offers = append(p.Offers, offer)
	}
}

func (p *player) over() bool {
	if len(p.opened) == 0 || slices.ContainsFunc(p.opened, func(inc *incident.Incident) bool { return !inc.State.Ended() }) {
		return false
	}
	return p.world.Quiet() || p.Now.Sub(p.opened[0].EndedAt) >= linger
}

// next is when the shop, the lifecycle or the person next does something.
func (p *player) next() time.Time {
	times := []time.Time{p.world.NextWebhooks()}
	if !p.due.IsZero() {
		times = append(times, p.due)
	}
	for _, inc := range p.opened {
		if inc.State == incident.AwaitingApproval {
			times = append(times, p.decidesAt(inc))
		}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func (p *player) conclude(ctx context.Context) (err error) {
	p.Incident, p.Incidents, p.Actions = p.opened[0], len(p.opened), p.world.Actions()
	if p.Events, err = p.agent.Store.Events(ctx, p.Incident.ID, 0, maxRows); err != nil {
		return err
	}
	if !p.RecordCause || p.Incident.Outcome == incident.Verified && p.Truth.Within(p.Incident.Brief, 1) {
		return nil
	}
	for _, inc := range p.opened {
		if _, err := p.agent.Engine.Close(ctx, inc.ID, incident.Closure{By: approver, Service: p.Truth.Service, Cause: p.Truth.Cause}); err != nil {
			return fmt.Errorf("close %s: %w", inc.ID, err)
		}
	}
	return p.settle(ctx)
}
