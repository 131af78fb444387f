package sim

import (
	"slices"
	"sync"
	"time"

	"github.com/agent99/agent99/internal/alert"
)

// EvalInterval is how often the alert rules are evaluated.
const EvalInterval = 30 * time.Second

// The first two are Alertmanager's defaults, which SigNoz shares. SigNoz also evaluates data that is two minutes old.
const (
	groupWait      = 30 * time.Second
	groupInterval  = 5 * time.Minute
	repeatInterval = 10 * time.Minute
	sigNozDelay    = 2 * time.Minute
)

// Webhook is one POST from the shop's alerting.
type Webhook struct {
	At     time.Time
	Sender alert.Sender
	Body   []byte
}

// alerting is the state of the rule evaluator and of the notification groups.
type alerting struct {
	mu sync.Mutex
	// next is the time of the next evaluation.
	next   time.Time
	groups []*group
	// recent holds the frames of the last rule window.
	recent []*frame
}

// group is alerts that are sent together: those of a rule in SigNoz, those of a service in Alertmanager.
type group struct {
	members []*member
	// flushAt is zero while the group has no alerts.
	flushAt, sentAt time.Time
}

// member is one rule and its alert.
type member struct {
	rule
	value float64
	// startsAt is zero while there is no alert, and endsAt while it fires.
	pendingSince, startsAt, endsAt time.Time
	announced                      bool
}

// Webhooks returns what the shop's alerting has sent since the last call, up to the clock's time.
func (w *World) Webhooks() []Webhook {
	a := &w.alerting
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.groups == nil {
		a.next, a.groups = w.origin, w.groups()
	}
	var sent []Webhook
	for now, actions := w.clock.Now(), w.Actions(); !a.next.After(now); a.next = a.next.Add(EvalInterval) {
		w.slideWindow(actions)
		for _, g := range a.groups {
			g.evaluate(a.next, a.recent)
			if due := g.flush(a.next); len(due) > 0 {
				sent = append(sent, w.webhook(a.next, due))
			}
		}
	}
	return sent
}

func (w *World) groups() []*group {
	var groups []*group
	byKey := map[string]*group{}
	for _, r := range w.rules() {
		key := services[r.service].name
		if w.viaSigNoz {
			key = r.name
		}
		if byKey[key] == nil {
			byKey[key] = &group{}
			groups = append(groups, byKey[key])
		}
		byKey[key].members = append(byKey[key].members, &member{rule: r})
	}
	return groups
}

// slideWindow brings the recent frames up to the next evaluation.
func (w *World) slideWindow(actions []Action) {
	a := &w.alerting
	end := a.next
	if w.viaSigNoz {
		end = end.Add(-sigNozDelay)
	}
	first := w.tickAt(end.Add(-ruleWindow))
	a.recent = slices.DeleteFunc(a.recent, func(f *frame) bool { return f.tick < first })
	for tick := first + len(a.recent); tick < w.tickAt(end); tick++ {
		a.recent = append(a.recent, w.frame(tick, actions))
	}
}

func (g *group) evaluate(now time.Time, frames []*frame) {
	for _, m := range g.members {
		value := m.average(frames)
		if value <= m.threshold {
			m.pendingSince = time.Time{}
			if m.firing() {
				m.endsAt = now
			}
			continue
		}
		m.value = value
		if m.pendingSince.IsZero() {
			m.pendingSince = now
		}
		if !m.firing() && now.Sub(m.pendingSince) >= rulePending {
			m.startsAt, m.endsAt = now, time.Time{}
			if g.flushAt.IsZero() {
				g.flushAt = now.Add(groupWait)
			}
		}
	}
}

func (m *member) firing() bool { return !m.startsAt.IsZero() && m.endsAt.IsZero() }

// flush returns the group's alerts if its timer has come round and there is news, or a repeat is due.
func (g *group) flush(now time.Time) []member {
	if g.flushAt.IsZero() || now.Before(g.flushAt) {
		return nil
	}
	var alerts []member
	news, firing := false, false
	for _, m := range g.members {
		if m.startsAt.IsZero() {
			continue
		}
		alerts = append(alerts, *m)
		news, firing = news || m.firing() != m.announced, firing || m.firing()
		if m.announced = m.firing(); !m.announced {
			m.startsAt, m.endsAt = time.Time{}, time.Time{}
		}
	}
	g.flushAt = time.Time{}
	if firing {
		g.flushAt = now.Add(groupInterval)
	}
	if !news && (!firing || now.Sub(g.sentAt) < repeatInterval) {
		return nil
	}
	g.sentAt = now
	return alerts
}

// Quiet reports whether every alert that was raised has been sent as resolved.
func (w *World) Quiet() bool {
	w.alerting.mu.Lock()
	defer w.alerting.mu.Unlock()
	return !slices.ContainsFunc(w.alerting.groups, func(g *group) bool { return !g.flushAt.IsZero() })
}

// NextWebhooks is the earliest time at which Webhooks may have more.
func (w *World) NextWebhooks() time.Time {
	w.alerting.mu.Lock()
	defer w.alerting.mu.Unlock()
	return w.alerting.next
}
