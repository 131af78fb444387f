// Package health reports how Agent 99 and the things it depends on are doing.
package health

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/lifecycle"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/store"
)

// Period is how far back a report's figures reach.
const Period = 30 * 24 * time.Hour

// Condition is how a part is doing.
type Condition string

// The conditions. A part that is not configured is off, which is no failure.
const (
	OK      Condition = "ok"
	Failing Condition = "failing"
	Off     Condition = "off"
)

// Finding is the condition of one part.
type Finding struct {
	Name      string    `json:"name"`
	Condition Condition `json:"condition"`
	Detail    string    `json:"detail"`
	// Fix says what to do about it, where Detail does not.
	Fix string `json:"fix,omitempty"`
}

// Check looks at one or more parts.
type Check func(ctx context.Context) []Finding

// Run makes all checks at once, and returns their findings in order.
func Run(ctx context.Context, timeout time.Duration, checks []Check) []Finding {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	results := make([][]Finding, len(checks))
	var wg sync.WaitGroup
	for i, check := range checks {
		wg.Go(func() { results[i] = check(ctx) })
	}
	wg.Wait()
	findings := []Finding{}
	for _, result := range results {
		for _, f := range result {
			f.Detail, f.Fix = secret.Mask(f.Detail), secret.Mask(f.Fix)
			findings = append(findings, f)
		}
	}
	return findings
}

// Report is the health page.
type Report struct {
	Parts       []Finding          `json:"parts"`
	OutboxDepth int                `json:"outbox_depth"`
	Failing     []store.Task       `json:"failing_tasks"`
	Rejections  []store.Rejections `json:"rejected_webhooks"`
	TokensToday int                `json:"tokens_today"`
	// Stats cover the last Period.
	Stats store.Stats `json:"stats"`
}

// Reporter makes reports. Its checks must be cheap, as anyone signed in can ask for one.
type Reporter struct {
	Engine *lifecycle.Engine
	Checks []Check
}

// Report returns how things stand now.
func (r Reporter) Report(ctx context.Context) (Report, error) {
	s, now := r.Engine.Store, r.Engine.Clock.Now()
	report := Report{Parts: Run(ctx, 3*time.Second, r.Checks)}
	var errs [5]error
	report.OutboxDepth, errs[0] = r.Engine.OutboxDepth(ctx)
	report.Failing, errs[1] = s.Failing(ctx, 100)
	report.Rejections, errs[2] = s.Rejections(ctx)
	report.TokensToday, errs[3] = s.TokensSpent(ctx, now)
	report.Stats, errs[4] = s.Stats(ctx, now.Add(-Period))
	return report, errors.Join(errs[:]...)
}
