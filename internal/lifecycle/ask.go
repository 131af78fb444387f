package lifecycle

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/secret"
)

const askTimeout = 5 * time.Minute

// Ask answers a follow-up and stores it, passing the answer to stream, which may be nil, as it is
// written. A change of confidence revises the brief and can replace the proposal, but nothing is
// ever approved or run.
func (e *Engine) Ask(ctx context.Context, id incident.ID, q incident.Question, stream func(string)) (incident.Exchange, error) {
	select {
	case e.questions <- struct{}{}:
		defer func() { <-e.questions }()
	case <-ctx.Done():
		return incident.Exchange{}, ctx.Err()
	}
	// An answer that has been paid for is stored even if whoever asked has left.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTimeout)
	defer cancel()
	defer context.AfterFunc(e.work, cancel)()

	ctx, end := e.traceOf(id).Span(ctx, "ask")
	exchange, err := e.answer(ctx, id, q, stream)
	end(err)
	return exchange, err
}

func (e *Engine) answer(ctx context.Context, id incident.ID, q incident.Question, stream func(string)) (incident.Exchange, error) {
	q.Text = secret.Mask(q.Text)
	history, err := e.Store.Exchanges(ctx, id)
	if err != nil {
		return incident.Exchange{}, err
	}
	if i := slices.IndexFunc(history, func(x incident.Exchange) bool { return q.Key != "" && x.Question.Key == q.Key }); i >= 0 {
		return history[i], nil
	}
	asked, err := e.caseOf(ctx, id)
	if err != nil {
		return incident.Exchange{}, err
	}
	reply, err := e.Agent.Answer(ctx, asked, history, q, &journal{engine: e, incident: id}, stream)
	if err != nil {
		return incident.Exchange{}, err
	}
	var revised findings
	if reply.Brief != nil {
		revised = e.revise(ctx, asked.Incident, *reply.Brief, nil)
		revised.Shifts = reply.Exchange.Shifts
	}
	err = e.update(ctx, id, func(c *change) error { return c.takeReply(ctx, &reply, revised, asked.Incident) })
	return reply.Exchange, err
}

// inFull names what a question's number stood for, since the brief's order changes.
func inFull(q incident.Question, b *brief.Brief) string {
	switch q.Kind {
	case incident.ShowEvidence:
		return " for the evidence on " + b.Hypotheses[q.Number-1].Service + "."
	case incident.RunCheck:
		return " for a check: " + b.OpenQuestions[q.Number-1].Question
	case incident.RuleOut:
		return " to rule out " + b.Hypotheses[q.Number-1].Service + ": " + cmp.Or(q.Text, "no reason given")
	}
	return ": " + q.Text
}

func (c *change) takeReply(ctx context.Context, reply *reason.Reply, revised findings, asked *incident.Incident) error {
	x, current := &reply.Exchange, c.Briefs == asked.Briefs
	if !current && len(x.Shifts) > 0 {
		x.Shifts = nil
		x.Answer += "\n\nThe brief changed while this was being answered, so no confidence was moved. Ask again to move it."
	}
	if added, err := c.tx.AddExchange(ctx, c.ID, *x); err != nil || !added {
		return err
	}
	q := x.Question
	c.noteBy(q.By, incident.Asked, "%s asked%s", q.By.Name, inFull(q, asked.Brief))
	if reply.Brief == nil || !current {
		return nil
	}
	if err := c.keep(ctx, reply.Data); err != nil {
		return err
	}
	return c.adopt(ctx, revised, "A follow-up by "+q.By.Name+" changed the picture.")
}
