package lifecycle

import (
	"context"
	"math"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/telemetry"
)

// deepen has the model work on a brief that people can already read. Each of its calls is a
// checkpointed step, so a resumed run pays for none twice.
func (e *Engine) deepen(ctx context.Context, t store.Task) error {
	if hopeless(t) != "" {
		return e.finish(ctx, t, func(c *change) error {
			c.note(incident.ModelCalled, "The model's work was given up: %s", hopeless(t))
			return nil
		})
	}
	started, err := step(ctx, "case", func(ctx context.Context) (reason.Case, error) { return e.caseOf(ctx, t.Incident) })
	if err != nil {
		return err
	}
	if !started.Incident.Undecided() {
		return e.finish(ctx, t, nothing)
	}
	result, err := e.Agent.Deepen(ctx, started, &journal{engine: e, incident: t.Incident})
	if err != nil {
		return err
	}
	inc, err := e.Store.Incident(ctx, t.Incident, 0)
	if err != nil {
		return err
	}
	revised := e.revise(ctx, inc, result.Brief, result.Prefer)
	revised.Shifts = result.Shifts
	return e.finish(ctx, t, func(c *change) error {
		if c.Briefs != started.Incident.Briefs {
			c.note(incident.ModelCalled, "The model's answer was set aside, as the brief changed while it worked.")
			return nil
		}
		if err := c.keep(ctx, result.Data); err != nil {
			return err
		}
		return c.adopt(ctx, revised, "The model looked further.")
	})
}

func (e *Engine) caseOf(ctx context.Context, id incident.ID) (reason.Case, error) {
	inc, err := e.Incident(ctx, id)
	if err != nil {
		return reason.Case{}, err
	}
	data, err := e.Store.Telemetry(ctx, id)
	return reason.Case{Incident: inc, Data: data, Now: e.Clock.Now()}, err
}

// keep adds newly read telemetry to the incident's.
func (c *change) keep(ctx context.Context, more *telemetry.Data) error {
	if len(more.Calls) == 0 {
		return nil
	}
	data, err := c.tx.Telemetry(ctx, c.ID)
	if err != nil {
		return err
	}
	if data == nil {
		data = &telemetry.Data{}
	}
	data.Merge(more)
	return c.tx.SaveTelemetry(ctx, c.ID, data, c.now)
}

// journal records a model's run on one incident.
type journal struct {
	engine   *Engine
	incident incident.ID
	// reservedAt keeps a call that spans midnight within one day's account.
	reservedAt time.Time
}

func (*journal) Step(ctx context.Context, name string, do func(context.Context) ([]byte, error)) ([]byte, error) {
	return step(ctx, name, do)
}

func (j *journal) Reserve(ctx context.Context, tokens int) error {
	j.reservedAt = j.engine.Clock.Now()
	spent, err := j.engine.Store.SpendTokens(ctx, j.reservedAt, tokens, j.engine.DailyTokens)
	if err == nil && !spent {
		return reason.ErrBudget
	}
	return err
}

func (j *journal) Settle(ctx context.Context, reserved, used int) error {
	return j.engine.update(ctx, j.incident, func(c *change) error {
		c.Tokens, c.touched = c.Tokens+used, true
		_, err := c.tx.SpendTokens(ctx, j.reservedAt, used-reserved, math.MaxInt64)
		return err
	})
}

func (j *journal) Note(ctx context.Context, kind incident.EventKind, text string) error {
	return j.engine.update(ctx, j.incident, func(c *change) error {
		c.note(kind, "%s", text)
		return nil
	})
}
