package scenarios

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/agent99/agent99/internal/demo"
	"github.com/agent99/agent99/internal/sim"
)

// lessons is how many times a fault has happened before memory is tested on it.
const lessons = 2

// Relation is how a fault in a memory trial stands to those that memory has seen.
type Relation string

// The relations.
const (
	// Recurring faults have been seen, and their telemetry does not settle their cause.
	Recurring Relation = "recurring"
	// LookAlike faults raise much the same alerts as a recurring one for another reason, which their telemetry shows.
	LookAlike Relation = "look_alike"
	// Twin faults have another cause and the very same telemetry, so whatever learns from the past is misled.
	Twin Relation = "twin"
)

// memoryFaults has two suspects recur with a guilty callee and with a guilty caller, so that no way
// of breaking the tie is favoured.
var memoryFaults = []struct {
	relation Relation
	spec     sim.Spec
}{
	{Recurring, sim.Spec{Scenario: "two-suspects", Service: "payment"}},
	{Recurring, sim.Spec{Scenario: "two-suspects", Service: "cart"}},
	{Recurring, sim.Spec{Scenario: "db-starve", Service: "orders", Sparse: true}},
	{Recurring, sim.Spec{Scenario: "cpu-hog", Service: "currency", Sparse: true}},
	{Recurring, sim.Spec{Scenario: "silent-bad-config", Service: "shipping", Sparse: true}},
	{LookAlike, sim.Spec{Scenario: "bad-deploy", Service: "checkout"}},
	{LookAlike, sim.Spec{Scenario: "cert-expiry", Service: "payment"}},
	{LookAlike, sim.Spec{Scenario: "db-starve", Service: "inventory"}},
	{LookAlike, sim.Spec{Scenario: "bad-deploy", Service: "orders"}},
	{LookAlike, sim.Spec{Scenario: "memory-leak", Service: "orders"}},
	{LookAlike, sim.Spec{Scenario: "checkout-latency", Service: "currency"}},
	{LookAlike, sim.Spec{Scenario: "third-party-outage", Service: "rates.parcelpost.example"}},
	{Twin, sim.Spec{Scenario: "two-suspects", Service: "inventory"}},
}

// MemoryTrial is one fault, played with an empty memory and with one that holds every recurring fault.
type MemoryTrial struct {
	Fault    string   `json:"fault"`
	Relation Relation `json:"relation"`
	Off      Score    `json:"off"`
	On       Score    `json:"on"`
}

func faultName(s sim.Spec) string {
	if s.Sparse {
		return fmt.Sprintf("%s in %s, without its logs and resource metrics", s.Scenario, s.Service)
	}
	return s.Scenario + " in " + s.Service
}

func (o Options) tryMemory(ctx context.Context) ([]MemoryTrial, error) {
	learnt, err := os.MkdirTemp("", "agent99-memory-")
	if err != nil {
		return nil, fmt.Errorf("make a data folder: %w", err)
	}
	defer os.RemoveAll(learnt)
	if err := learn(ctx, learnt); err != nil {
		return nil, err
	}
	var trials []MemoryTrial
	for _, fault := range memoryFaults {
		trial, err := o.tryFault(ctx, fault.spec, learnt)
		if err != nil {
			return nil, err
		}
		trial.Relation = fault.relation
		trials = append(trials, trial)
	}
	return trials, nil
}

// learn has one installation live through each recurring fault, a day apart, on seeds that no test uses.
func learn(ctx context.Context, dir string) error {
	var past []sim.Spec
	for _, fault := range memoryFaults {
		if fault.relation == Recurring {
			past = append(past, fault.spec)
		}
	}
	past = slices.Repeat(past, lessons)
	for i, spec := range past {
		spec.Seed, spec.Start = int64(-1-i), start.AddDate(0, 0, i-len(past))
		if _, err := demo.Play(ctx, demo.Script{Spec: spec, Dir: dir, RecordCause: true}); err != nil {
			return fmt.Errorf("learn from %s: %w", faultName(spec), err)
		}
	}
	return nil
}

// tryFault gives each run with memory its own copy of what was learnt, so that no test teaches another.
func (o Options) tryFault(ctx context.Context, fault sim.Spec, learnt string) (MemoryTrial, error) {
	var scripts []demo.Script
	for _, past := range []string{"", learnt} {
		for i := range o.Seeds {
			fault.Seed, fault.Start = o.FirstSeed+int64(i), start
			scripts = append(scripts, demo.Script{Spec: fault, Past: past})
		}
	}
	runs, err := playAll(ctx, scripts)
	if err != nil {
		return MemoryTrial{}, err
	}
	return MemoryTrial{Fault: faultName(fault), Off: scoreRuns("memory off", runs[:o.Seeds]), On: scoreRuns("memory on", runs[o.Seeds:])}, nil
}
