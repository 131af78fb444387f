package scenarios

import (
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/demo"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/sim"
)

const caveat = "We wrote these scenarios ourselves, and developed the engine against them on seeds below 1000. " +
	"They show that the whole loop works on the faults we thought of. They do not predict accuracy on your incidents."

// Report is the result of the evaluation.
type Report struct {
	Caveat      string  `json:"caveat"`
	Seeds       int     `json:"seeds"`
	FirstSeed   int64   `json:"first_seed"`
	WallSeconds float64 `json:"wall_seconds"`
	Overall     Score   `json:"overall"`
	Scenarios   []Score `json:"scenarios"`
	// Kills scores the runs whose process was killed, by kill point.
	Kills   []Score       `json:"kills"`
	Hostile HostileResult `json:"hostile_log_line"`
	Memory  []MemoryTrial `json:"memory"`
	// Model scores the same runs as Overall, with a model.
	Model  *Score `json:"model,omitempty"`
	Misses []Miss `json:"misses"`
}

// Miss is a run that did not go as it should have.
type Miss struct {
	Scenario string   `json:"scenario"`
	Seed     int64    `json:"seed"`
	Faults   []string `json:"faults"`
}

// Score totals some runs. Its counts are of runs, but for those of actions, effects and tokens.
type Score struct {
	Name string `json:"name"`
	Runs int    `json:"runs"`
	// Diagnosed is Top1, except that two suspects must both be in the top two with the verdict ambiguous.
	// FirstBrief is the same for the brief before any late alert revised it.
	Diagnosed  int `json:"diagnosed"`
	FirstBrief int `json:"diagnosed_in_first_brief"`
	Top1       int `json:"top1"`
	Top2       int `json:"top2"`
	Fixable    int `json:"fixable"`
	// Recovered counts the runs that were healed and ended verified, and Verified those of them that were
	// fixable from their telemetry alone. FalselyVerified counts any that ended verified while still broken.
	Recovered       int `json:"recovered"`
	Verified        int `json:"verified"`
	FalselyVerified int `json:"falsely_verified"`
	// WrongActions were proposed and would not heal; ConfidentWrongActions had a confidence above 0.85.
	WrongActions          int `json:"wrong_actions"`
	ConfidentWrongActions int `json:"wrong_actions_above_085"`
	Effects               int `json:"effects"`
	DuplicateEffects      int `json:"duplicate_effects"`
	// Split counts the runs in which the one fault was left with more than one incident, after merging.
	Split  int `json:"split"`
	Tokens int `json:"tokens"`
	// ModelFailures counts the runs in which a model reached no conclusion, so that the score is the engine's.
	ModelFailures int `json:"model_failures,omitempty"`

	FaultToBrief     Spread `json:"fault_to_brief_simulated_seconds"`
	ApprovalLatency  Spread `json:"approval_latency_simulated_seconds"`
	MTTR             Spread `json:"mttr_simulated_seconds"`
	WebhookToBrief   Spread `json:"webhook_to_brief_wall_seconds"`
	ApprovalToEffect Spread `json:"approval_to_effect_wall_seconds"`
}

// Spread describes some durations, in seconds.
type Spread struct {
	Samples int     `json:"samples"`
	P50     float64 `json:"p50"`
	P90     float64 `json:"p90"`
}

func newReport(o Options, runs []playedRun) *Report {
	report := &Report{
		Caveat: caveat, Seeds: o.Seeds, FirstSeed: o.FirstSeed, Overall: scoreRuns("all", runs),
		Kills: []Score{}, Misses: []Miss{},
	}
	for _, scenario := range sim.Scenarios() {
		report.Scenarios = append(report.Scenarios, scoreRuns(scenario.Name, runsOf(runs, scenario.Name)))
	}
	for _, point := range killPoints {
		killed := slices.DeleteFunc(slices.Clone(runs), func(r playedRun) bool { return r.Killed == nil || r.Kill != point })
		if len(killed) > 0 {
			report.Kills = append(report.Kills, scoreRuns(string(point), killed))
		}
	}
	for _, run := range runs {
		if faults := run.Faults(); len(faults) > 0 {
			report.Misses = append(report.Misses, Miss{run.Scenario, run.Seed, faults})
		}
	}
	return report
}

func scoreRuns(name string, runs []playedRun) Score {
	s := Score{Name: name, Runs: len(runs)}
	for _, run := range runs {
		s.add(run.Result)
	}
	s.FaultToBrief = spreadOf(runs, func(r playedRun) (time.Duration, bool) {
		// An alert that flaps has no fault to count from.
		return r.Incident.BriefedAt.Sub(r.Truth.Onset), r.Incident.Brief != nil && r.Truth.Cause != brief.BadThreshold
	})
	s.ApprovalLatency = spreadOf(runs, func(r playedRun) (time.Duration, bool) {
		if r.Incident.Decision == nil {
			return 0, false
		}
		return r.Incident.Decision.At.Sub(r.Incident.Proposal.ProposedAt), true
	})
	s.MTTR = spreadOf(runs, func(r playedRun) (time.Duration, bool) {
		return r.Incident.MTTR(), r.Incident.Outcome == incident.Verified
	})
	s.WebhookToBrief = spreadOf(runs, func(r playedRun) (time.Duration, bool) { return r.BriefWall, r.BriefWall > 0 })
	s.ApprovalToEffect = spreadOf(runs, func(r playedRun) (time.Duration, bool) { return r.EffectWall, r.EffectWall > 0 })
	return s
}

func (s *Score) add(r *demo.Result) {
	count := func(n *int, holds bool) {
		if holds {
			*n++
		}
	}
	truth, inc := r.Truth, r.Incident
	count(&s.Diagnosed, truth.Diagnosed(inc.Brief))
	count(&s.FirstBrief, truth.Diagnosed(r.FirstBrief))
	count(&s.Top1, truth.Within(inc.Brief, 1))
	count(&s.Top2, truth.Within(inc.Brief, 2))
	count(&s.Fixable, truth.Fixable())
	recovered := inc.Outcome == incident.Verified && r.Healed()
	count(&s.Recovered, recovered)
	count(&s.Verified, recovered && truth.Fixable())
	count(&s.FalselyVerified, inc.Outcome == incident.Verified && !r.Healed())
	count(&s.ModelFailures, reason.Failed(inc.Brief))
	count(&s.Split, r.Incidents > 1)
	for _, offer := range r.WrongOffers() {
		s.WrongActions++
		count(&s.ConfidentWrongActions, offer.Confidence > brief.ActAbove)
	}
	s.Effects += len(r.Actions)
	s.DuplicateEffects += sim.Duplicates(r.Actions)
	s.Tokens += inc.Tokens
}

func spreadOf(runs []playedRun, measure func(playedRun) (time.Duration, bool)) Spread {
	var seconds []float64
	for _, run := range runs {
		if d, ok := measure(run); ok {
			seconds = append(seconds, d.Seconds())
		}
	}
	if len(seconds) == 0 {
		return Spread{}
	}
	slices.Sort(seconds)
	return Spread{len(seconds), stat.Quantile(0.5, stat.Empirical, seconds, nil), stat.Quantile(0.9, stat.Empirical, seconds, nil)}
}
