package scenarios

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/agent99/agent99/internal/demo"
	"github.com/agent99/agent99/internal/sim"
)

// lessons is how many times a fault has happened before memory is tested on it.
const lessons = 2

// recurrence is a fault that the telemetry does not settle, with faults that raise much the same
// alerts for another reason, which their telemetry does show.
type recurrence struct {
	fault      sim.Spec
	lookAlikes []sim.Spec
}

// Two suspects are tried with a guilty callee and with a guilty caller, so that no way of breaking the tie is favoured.
var recurrences = []recurrence{
	{
		sim.Spec{Scenario: "two-suspects", Service: "payment"},
		[]sim.Spec{{Scenario: "bad-deploy", Service: "checkout"}, {Scenario: "cert-expiry", Service: "payment"}},
	},
	{
		sim.Spec{Scenario: "two-suspects", Service: "cart"},
		[]sim.Spec{{Scenario: "db-starve", Service: "inventory"}},
	},
	{
		sim.Spec{Scenario: "db-starve", Service: "orders", Sparse: true},
		[]sim.Spec{{Scenario: "bad-deploy", Service: "orders"}, {Scenario: "memory-leak", Service: "orders"}},
	},
	{
		sim.Spec{Scenario: "cpu-hog", Service: "currency", Sparse: true},
		[]sim.Spec{{Scenario: "checkout-latency", Service: "currency"}},
	},
	{
		sim.Spec{Scenario: "silent-bad-config", Service: "shipping", Sparse: true},
		[]sim.Spec{{Scenario: "third-party-outage", Service: "rates.parcelpost.example"}},
	},
}

// MemoryTrial is one fault, played with an empty memory and with one that holds every recurring fault.
type MemoryTrial struct {
	Fault string `json:"fault"`
	// Resembles is empty for a fault that memory has seen, and names that fault for a look-alike.
	Resembles string `json:"resembles,omitempty"`
	Off       Score  `json:"off"`
	On        Score  `json:"on"`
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
	for _, r := range recurrences {
		for i, fault := range append([]sim.Spec{r.fault}, r.lookAlikes...) {
			trial, err := o.tryFault(ctx, fault, learnt)
			if err != nil {
				return nil, err
			}
			if i > 0 {
				trial.Resembles = r.fault.Scenario + " in " + r.fault.Service
			}
			trials = append(trials, trial)
		}
	}
	return trials, nil
}

// learn has one installation live through each recurring fault, a day apart, on seeds that no test uses.
func learn(ctx context.Context, dir string) error {
	total := lessons * len(recurrences)
	for i := range total {
		s := demo.Script{Spec: recurrences[i%len(recurrences)].fault, Dir: dir, RecordCause: true}
		s.Seed, s.Start = int64(-1-i), start.Add(time.Duration(i-total)*24*time.Hour)
		if _, err := demo.Play(ctx, s); err != nil {
			return fmt.Errorf("learn from %s: %w", faultName(s.Spec), err)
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
