package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/store"
)

const answerTimeout = 5 * time.Minute

// asking is all that an answer starts from, so that a resumed run takes the same steps.
type asking struct {
	// FollowUp is nil if none is waiting.
	FollowUp *store.FollowUp
	Case     reason.Case
	History  []incident.Exchange
}

// answer answers the oldest follow-up that waits for t.
func (e *Engine) answer(ctx context.Context, t store.Task) error {
	defer e.written.send()
	if why := hopeless(t); why != "" {
		return e.giveUp(ctx, t, "it kept failing: "+why)
	}
	asked, err := step(ctx, "question", func(ctx context.Context) (asking, error) { return e.nextQuestion(ctx, t) })
	if err != nil {
		return err
	}
	if asked.FollowUp == nil {
		return e.finish(ctx, t, nothing)
	}
	f, inc := *asked.FollowUp, asked.Case.Incident

	limited, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	draft := &draft{engine: e, incident: t.Incident, identity: f.Identity}
	go e.repeat(limited, draftInterval, "share an answer as it is written", draft.save)
	reply, err := e.Agent.Answer(limited, asked.Case, asked.History, f.Question, &journal{engine: e, incident: t.Incident}, draft.add)
	if err != nil {
		if errors.Is(limited.Err(), context.DeadlineExceeded) { // Another try would pay for it all again.
			return e.giveUp(ctx, t, fmt.Sprintf("it took more than %.0f minutes", answerTimeout.Minutes()))
		}
		return err
	}
	var revised findings
	if reply.Brief != nil {
		revised = e.revise(ctx, inc, *reply.Brief, nil)
		revised.Shifts = reply.Exchange.Shifts
	}
	return e.finish(ctx, t, func(c *change) error {
		f.Exchange = reply.Exchange
		current := c.Briefs == inc.Briefs
		switch {
		case current || reply.Brief == nil:
		case f.Question.Kind == incident.RuleOut:
			f.Shifts, f.Answer = nil, "The brief changed while this was being answered, so nothing was ruled out. Ask again."
		case len(f.Shifts) > 0:
			f.Shifts = nil
			f.Answer += "\n\nThe brief changed while this was being answered, so no confidence was moved. Ask again to move it."
		}
		if err := c.keepAnswer(ctx, f); err != nil || reply.Brief == nil || !current {
			return err
		}
		if err := c.keep(ctx, reply.Data); err != nil {
			return err
		}
		return c.adopt(ctx, revised, "A follow-up by "+f.Question.By.Name+" changed the picture.")
	})
}

func (e *Engine) nextQuestion(ctx context.Context, t store.Task) (asking, error) {
	f, found, err := e.Store.NextFollowUp(ctx, t.Incident, t.Kind)
	if err != nil || !found {
		return asking{}, err
	}
	asked := asking{FollowUp: &f}
	if asked.Case, err = e.caseOf(ctx, t.Incident); err != nil {
		return asking{}, err
	}
	if f.Brief != nil {
		asked.Case.Incident.Brief, asked.Case.Incident.Briefs = f.Brief, f.Briefs
	}
	asked.History, err = e.Store.Exchanges(ctx, t.Incident)
	return asked, err
}

// giveUp ends t with a line in place of the answer that it owes.
func (e *Engine) giveUp(ctx context.Context, t store.Task, why string) error {
	return e.finish(ctx, t, func(c *change) error {
		f, found, err := c.tx.NextFollowUp(ctx, c.ID, t.Kind)
		if err != nil || !found {
			return err
		}
		f.Answer = "This question was given up, as " + why + "."
		return c.keepAnswer(ctx, f)
	})
}

// keepAnswer stores f's answer, and asks for its delivery if it has an address.
func (c *change) keepAnswer(ctx context.Context, f store.FollowUp) error {
	c.noteBy(f.Question.By, incident.Asked, "%s asked%s", f.Question.By.Name, inFull(f))
	var next store.TaskKind
	if kind := replyTask(f.ReplyBy); c.engine.lanes[kind] != nil {
		next = kind
	}
	return c.passOn(ctx, f, next)
}

// passOn hands an answered follow-up to the next task, if any. Its last task goes on with the queue.
func (c *change) passOn(ctx context.Context, f store.FollowUp, next store.TaskKind) error {
	last := f.Task
	if f.Task, f.Brief, f.Briefs = next, nil, 0; next != "" {
		c.schedule(next, c.now)
	}
	if err := c.tx.SaveAnswer(ctx, c.ID, f); err != nil {
		return err
	}
	waiting, err := c.tx.CountFollowUps(ctx, c.ID, last)
	if waiting > 0 {
		c.schedule(last, c.now)
	}
	return err
}

// inFull names what a question's number stood for, since the brief's order changes.
func inFull(f store.FollowUp) string {
	q, b := f.Question, f.Brief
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
