package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
)

// The longest texts that a form takes, which are those of the API.
const (
	maxName = 200
	maxNote = 2000
)

// act turns a change to an incident into a handler of its form.
func act(do func(context.Context, incident.ID, incident.Actor, url.Values) error) handler {
	return about(func(w http.ResponseWriter, r *http.Request, id incident.ID) error {
		for field, limit := range map[string]int{"service": maxName, "reason": maxNote, "note": maxNote} {
			if utf8.RuneCountInString(r.PostForm.Get(field)) > limit {
				return fmt.Errorf("%w: the %s may be at most %d characters long", incident.ErrInvalid, field, limit)
			}
		}
		if err := do(r.Context(), id, auth.From(r.Context()).Actor, r.PostForm); err != nil {
			return err
		}
		return done(w, r, id)
	})
}

func done(w http.ResponseWriter, r *http.Request, id incident.ID) error {
	if scripted(r) {
		return nil
	}
	return redirect(w, r, pathOf(id))
}

func (c *console) approve(ctx context.Context, id incident.ID, by incident.Actor, form url.Values) error {
	_, err := c.Engine.Decide(ctx, id, incident.Decision{ProposalHash: form.Get("hash"), Approved: true, By: by})
	return err
}

func (c *console) reject(ctx context.Context, id incident.ID, by incident.Actor, form url.Values) error {
	_, err := c.Engine.Decide(ctx, id, incident.Decision{ProposalHash: form.Get("hash"), By: by, Reason: strings.TrimSpace(form.Get("reason"))})
	return err
}

func (c *console) close(ctx context.Context, id incident.ID, by incident.Actor, form url.Values) error {
	_, err := c.Engine.Close(ctx, id, incident.Closure{
		By: by, Service: strings.TrimSpace(form.Get("service")), Cause: brief.Cause(form.Get("cause")), Note: strings.TrimSpace(form.Get("note")),
	})
	return err
}

func (c *console) forget(ctx context.Context, id incident.ID, by incident.Actor, _ url.Values) error {
	return c.Engine.Forget(ctx, id, by)
}

func (c *console) reinvestigate(ctx context.Context, id incident.ID, by incident.Actor, _ url.Values) error {
	return c.Engine.Reinvestigate(ctx, id, by)
}

func (c *console) retry(ctx context.Context, id incident.ID, by incident.Actor, _ url.Values) error {
	return c.Engine.Retry(ctx, id, by)
}

// ask answers a follow-up. The page's script gets the answer as it is written.
func (c *console) ask(w http.ResponseWriter, r *http.Request, id incident.ID) error {
	q, err := c.question(r, id)
	if err != nil {
		return err
	}
	var (
		stream func(string)
		begun  bool
	)
	if scripted(r) {
		startStream(w, "text/plain; charset=utf-8")
		stream = func(text string) {
			begun = true
			_, _ = io.WriteString(w, text) // The answer is stored even if the client has gone.
			_ = http.NewResponseController(w).Flush()
		}
	}
	if _, err := c.Engine.Ask(r.Context(), id, q, stream); err != nil {
		if begun {
			panic(http.ErrAbortHandler) // The status has been sent, so only a broken body can tell the page.
		}
		return err
	}
	return done(w, r, id)
}

// question reads the form. A button names its subject rather than its number, which may have moved
// since the page was drawn.
func (c *console) question(r *http.Request, id incident.ID) (incident.Question, error) {
	who, form := auth.From(r.Context()), r.PostForm
	q := incident.Question{Kind: incident.AskKind(form.Get("kind")), Text: form.Get("text"), By: who.Actor, ReadOnly: who.MayDecide() != nil}
	if q.Kind == "" {
		return q, nil
	}
	inc, err := c.store.Incident(r.Context(), id, 0)
	if err != nil || inc.Brief == nil {
		return q, err
	}
	subject := form.Get("subject")
	if q.Kind == incident.RunCheck {
		q.Number = 1 + slices.IndexFunc(inc.Brief.OpenQuestions, func(o brief.OpenQuestion) bool { return key(o.Question) == subject })
	} else {
		q.Number = 1 + slices.IndexFunc(inc.Brief.Hypotheses, func(h brief.Hypothesis) bool { return hypothesisKey(h) == subject })
	}
	if q.Number == 0 {
		return q, fmt.Errorf("%w: the brief has changed, and no longer holds that", incident.ErrConflict)
	}
	return q, nil
}
