package cases

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

// Options say how the cases are run.
type Options struct {
	Diagnosis diagnose.Config
	// AlertDelay makes every alert that much later, as real ones are.
	AlertDelay time.Duration
	// Refine, when set, improves on each of the engine's briefs, and is scored beside it. The snapshot
	// is the source and holds the alerts. It returns the tokens that it used.
	Refine func(ctx context.Context, s *snapshot.Snapshot, first investigate.Result) (b brief.Brief, tokens int, err error)
}

// Answer is what one method said of one case.
type Answer struct {
	// Rank is the place of the labelled service, from 1, and zero when it was not named.
	Rank       int           `json:"rank"`
	Lead       string        `json:"lead,omitempty"`
	Cause      brief.Cause   `json:"cause,omitempty"`
	Confidence float64       `json:"confidence,omitempty"`
	Verdict    brief.Verdict `json:"verdict,omitempty"`
	// Seconds includes reading the snapshot.
	Seconds float64 `json:"seconds"`
	Tokens  int     `json:"tokens,omitempty"`
	// Error says why refining failed. The engine's brief stands then, as it would in an incident.
	Error string `json:"error,omitempty"`
}

// Outcome is a case with each method's answer.
type Outcome struct {
	Case
	Engine  Answer  `json:"engine"`
	BARO    Answer  `json:"baro"`
	Refined *Answer `json:"refined,omitempty"`
	// QuietVerdict is the verdict on the stretch before the fault, when there is one.
	QuietVerdict brief.Verdict `json:"quiet_verdict,omitempty"`
}

// Run scores the cases of dir, one at a time so that their times mean something.
func Run(ctx context.Context, dir string, opts Options) (Report, error) {
	all, err := List(dir)
	if err != nil {
		return Report{}, err
	}
	outcomes := make([]Outcome, len(all))
	for i, c := range all {
		if outcomes[i], err = runCase(ctx, c, opts); err != nil {
			return Report{}, fmt.Errorf("case %s: %w", c.Name, err)
		}
	}
	return newReport(outcomes, opts.AlertDelay), nil
}

func runCase(ctx context.Context, c Case, opts Options) (Outcome, error) {
	start := time.Now()
	original, err := snapshot.Read(c.Dir)
	if err != nil {
		return Outcome{}, err
	}
	reading := time.Since(start)
	s := Delayed(original, opts.AlertDelay)
	result := investigateSnapshot(ctx, s, opts.Diagnosis)
	o := Outcome{Case: c, Engine: answerOf(result.Brief, c.Service, time.Since(start))}
	if opts.Refine != nil {
		b, tokens, err := opts.Refine(ctx, s, result)
		refined := answerOf(b, c.Service, time.Since(start))
		if err != nil {
			refined = answerOf(result.Brief, c.Service, time.Since(start))
			refined.Error = err.Error()
		}
		refined.Tokens, o.Refined = tokens, &refined
	}
	start = time.Now()
	o.BARO = answerFrom(baro(s), c.Service)
	o.BARO.Seconds = (reading + time.Since(start)).Seconds()
	if quiet := Quiet(original); quiet != nil {
		o.QuietVerdict = investigateSnapshot(ctx, quiet, opts.Diagnosis).Brief.Verdict
	}
	return o, ctx.Err()
}

func investigateSnapshot(ctx context.Context, s *snapshot.Snapshot, cfg diagnose.Config) investigate.Result {
	return investigate.New(s, cfg).Run(ctx, investigate.Request{Alerts: s.Alerts, Now: s.Data.Range.To})
}

func answerFrom(ranking []string, label string) Answer {
	a := Answer{Rank: slices.Index(ranking, label) + 1}
	if len(ranking) > 0 {
		a.Lead = ranking[0]
	}
	return a
}

func answerOf(b brief.Brief, label string, took time.Duration) Answer {
	var ranking []string
	for _, h := range b.Hypotheses {
		ranking = append(ranking, h.Service)
	}
	top, _ := b.Top()
	a := answerFrom(ranking, label)
	a.Cause, a.Confidence, a.Verdict, a.Seconds = top.Cause, top.Confidence, b.Verdict, took.Seconds()
	return a
}
