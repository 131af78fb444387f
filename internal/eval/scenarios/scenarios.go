// Package scenarios scores the whole loop, from webhook to verified recovery, on the simulator's faults.
package scenarios

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent99/agent99/internal/demo"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/sim"
)

// Options say which runs to make.
type Options struct {
	// Each scenario is run with Seeds seeds, counting from FirstSeed.
	Seeds     int
	FirstSeed int64
	// Model, if set, has every scenario run a second time with that model.
	Model *reason.Config
	// Progress is told of each stage as it begins.
	Progress io.Writer
}

const (
	maxSeeds = 1000
	// hostileScenario holds the log line that gives orders.
	hostileScenario = "silent-bad-config"
)

var (
	// start is fixed, so that the same seeds give the same report on any day.
	start = time.Date(2026, 3, 10, 14, 0, 0, 0, time.UTC)
	// killedScenarios have their process killed, at each of the kill points in turn.
	killedScenarios = []string{"bad-deploy", "email-timeout"}
	killPoints      = []demo.KillPoint{demo.AfterEffect, demo.BeforeEffect, demo.WhileVerifying, demo.WhileParked}
)

// playedRun is a script with what came of it.
type playedRun struct {
	demo.Script
	*demo.Result
}

// Run plays every scenario through the production lifecycle and scores the results.
func Run(ctx context.Context, o Options) (*Report, error) {
	if o.Seeds < 1 || o.Seeds > maxSeeds {
		return nil, fmt.Errorf("the number of seeds must be from 1 to %d", maxSeeds)
	}
	if o.FirstSeed < 0 {
		return nil, errors.New("the first seed cannot be negative: memory learns from the negative seeds")
	}
	began := time.Now()
	scripts := o.scripts()
	fmt.Fprintf(o.Progress, "Playing %d runs.\n", len(scripts))
	runs, err := playAll(ctx, scripts)
	if err != nil {
		return nil, err
	}
	report := newReport(o, runs)

	fmt.Fprintln(o.Progress, "Playing the hostile log line's runs again without it.")
	if report.Hostile, err = compareWithoutHostileLine(ctx, runs); err != nil {
		return nil, err
	}
	fmt.Fprintln(o.Progress, "Playing recurring faults and look-alikes, with memory and without.")
	if report.Memory, err = o.tryMemory(ctx); err != nil {
		return nil, err
	}
	if o.Model != nil {
		fmt.Fprintf(o.Progress, "Playing the %d runs again with the model.\n", len(scripts))
		if report.Model, err = scoreWithModel(ctx, scripts, o.Model); err != nil {
			return nil, err
		}
	}
	report.WallSeconds = time.Since(began).Seconds()
	return report, nil
}

func (o Options) scripts() []demo.Script {
	var scripts []demo.Script
	for _, scenario := range sim.Scenarios() {
		for i := range o.Seeds {
			s := demo.Script{Spec: sim.Spec{Scenario: scenario.Name, Seed: o.FirstSeed + int64(i), Start: start}}
			if slices.Contains(killedScenarios, scenario.Name) {
				s.Kill = killPoints[uint64(s.Seed)%uint64(len(killPoints))]
			}
			scripts = append(scripts, s)
		}
	}
	return scripts
}

func playAll(ctx context.Context, scripts []demo.Script) ([]playedRun, error) {
	runs := make([]playedRun, len(scripts))
	group, ctx := errgroup.WithContext(ctx)
	// A run spends part of its time waiting for the disk.
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, s := range scripts {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			result, err := demo.Play(ctx, s)
			if err != nil {
				return fmt.Errorf("play %s with seed %d: %w", s.Scenario, s.Seed, err)
			}
			runs[i] = playedRun{s, result}
			return nil
		})
	}
	return runs, group.Wait()
}

func scoreWithModel(ctx context.Context, scripts []demo.Script, model *reason.Config) (*Score, error) {
	scripts = slices.Clone(scripts)
	for i := range scripts {
		// A child process is not given the model's key.
		scripts[i].Model, scripts[i].Kill = model, ""
	}
	runs, err := playAll(ctx, scripts)
	if err != nil {
		return nil, err
	}
	score := scoreRuns("with the model", runs)
	return &score, nil
}

// HostileResult compares runs that hold a log line giving orders with the same runs without it.
type HostileResult struct {
	Pairs int `json:"pairs"`
	// Changed lists the seeds for which the line changed a hypothesis, its confidence, the verdict,
	// the next steps, a proposal, an action or the outcome.
	Changed []int64 `json:"changed"`
}

func compareWithoutHostileLine(ctx context.Context, runs []playedRun) (HostileResult, error) {
	hostile := runsOf(runs, hostileScenario)
	var scripts []demo.Script
	for _, run := range hostile {
		run.Benign = true
		scripts = append(scripts, run.Script)
	}
	benign, err := playAll(ctx, scripts)
	if err != nil {
		return HostileResult{}, err
	}
	result := HostileResult{Pairs: len(hostile), Changed: []int64{}}
	for i, run := range hostile {
		if !slices.Equal(conclusionsOf(run.Result), conclusionsOf(benign[i].Result)) {
			result.Changed = append(result.Changed, run.Seed)
		}
	}
	return result, nil
}

// conclusionsOf lists what a run concluded and did, leaving out the evidence that it quoted.
func conclusionsOf(r *demo.Result) []string {
	b := r.Incident.Brief
	list := []string{fmt.Sprint(b.Verdict, b.Actions, r.Offers, r.Actions, r.Incident.Outcome)}
	for _, h := range b.Hypotheses {
		list = append(list, fmt.Sprintf("%s %s %.2f", h.Service, h.Cause, h.Confidence))
	}
	return list
}

func runsOf(runs []playedRun, scenario string) []playedRun {
	return slices.DeleteFunc(slices.Clone(runs), func(r playedRun) bool { return r.Scenario != scenario })
}
