package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
)

const (
	baselineLength = 10 * time.Minute
	keptWindows    = 30
	// overdue is how late a window is read before it no longer speaks for the present.
	overdue = time.Minute
)

// Result is where a verification stands.
type Result int

// The results.
const (
	Pending      Result = iota
	Recovered           // enough green windows in a row
	NotRecovered        // time ran out, and the telemetry still shows the fault
	CannotTell          // time ran out with nothing to judge by, or waiting for an alert to resolve
)

// Gauge is the part of a telemetry source that verification reads.
type Gauge interface {
	Health(ctx context.Context, q telemetry.Query) (map[string]telemetry.Health, error)
}

// Verifier checks windows one at a time. It keeps no state: that is all in Progress.
type Verifier struct {
	Config Config
	// Gauge is nil when no source is configured.
	Gauge Gauge
}

// Start returns the progress of a fault that began at onset, and was treated from started to finished.
func (v Verifier) Start(onset, started, finished time.Time) Progress {
	// An onset is known only to within a step, so the baseline keeps a window clear of it.
	healthyUntil := onset.Add(-v.Config.Window)
	illFrom := started.Add(-4 * v.Config.Window)
	if illFrom.Before(onset) && started.Sub(onset) >= v.Config.Window {
		illFrom = onset
	}
	p := Progress{
		Before:  telemetry.Range{From: healthyUntil.Add(-baselineLength), To: healthyUntil},
		Ill:     telemetry.Range{From: illFrom, To: started},
		Windows: []Window{}, Needed: v.Config.Windows, Deadline: finished.Add(v.Config.Timeout),
	}
	v.schedule(&p, finished)
	return p
}

func (v Verifier) schedule(p *Progress, from time.Time) {
	p.From, p.Next = from, from.Add(v.Config.Window+v.Config.Delay)
}

// Subject is what is being verified, as it stands now.
type Subject struct {
	Environment telemetry.Environment
	Services    []string
	// Firing are the incident's alerts that have not resolved.
	Firing []alert.Alert
	Now    time.Time
}

// Look judges one window that starts at from, and says why its data could not be read, if it could not.
func (v Verifier) Look(ctx context.Context, p *Progress, s Subject, from time.Time) (w Window, green []string, err error) {
	if !slices.Equal(p.Services, s.Services) {
		p.Services, p.Measured, p.Streak = s.Services, false, 0
	}
	w = Window{Range: telemetry.Range{From: from, To: from.Add(v.Config.Window)}}
	health, err := v.read(ctx, p, s.Environment, w.Range)
	if err != nil {
		w.Light, w.Text = Unknown, secret.Mask(err.Error())
		return w, nil, err
	}
	w.Light, w.Text, green = v.judge(*p, health)
	return w, green, nil
}

// Check judges the next window. It must not be called before p.Next. The error is set when an overdue
// window could not be read: a caller that can wait should drop the result, or every window that
// came due while it was down would be spent on one moment's failure.
func (v Verifier) Check(ctx context.Context, p Progress, s Subject) (Progress, Result, error) {
	late := s.Now.Sub(p.Next) > overdue
	w, green, err := v.Look(ctx, &p, s, p.From)
	if !late || v.Gauge == nil {
		err = nil
	}

	p.AwaitAlerts = false
	if w.Light == Green {
		p.Streak = min(p.Streak+1, p.Needed)
		if i := slices.IndexFunc(s.Firing, func(a alert.Alert) bool { return !v.shows(p, green, a) }); i >= 0 {
			p.AwaitAlerts = true
			w.Text += fmt.Sprintf("; %s must resolve too, as error rate and latency cannot show it", s.Firing[i].Name)
		}
		v.schedule(&p, w.To)
	} else {
		// A restart spoils only the first seconds of a window, so the next try overlaps this one.
		p.Streak = 0
		v.schedule(&p, w.From.Add(max(v.Config.Window/3, time.Millisecond)))
	}
	p.Windows = append(slices.Clone(p.Windows[max(0, len(p.Windows)-keptWindows+1):]), w)

	switch {
	case p.Streak == p.Needed && !p.AwaitAlerts && late:
		// It had recovered back then. One more window must show that it still has.
		p.Streak, p.Deadline = p.Streak-1, s.Now.Add(v.Config.Timeout)
		v.schedule(&p, s.Now.Add(-v.Config.Window-v.Config.Delay))
		return p, Pending, nil
	case p.Streak == p.Needed && !p.AwaitAlerts:
		return p, Recovered, nil
	case !p.From.Add(v.Config.Window).After(p.Deadline):
		return p, Pending, err
	case p.Streak < p.Needed && slices.ContainsFunc(p.Windows, func(w Window) bool { return w.Light == Red }):
		return p, NotRecovered, err
	default:
		return p, CannotTell, err
	}
}

// read returns the health of a window, having first filled in what it is compared with.
func (v Verifier) read(ctx context.Context, p *Progress, env telemetry.Environment, window telemetry.Range) (map[string]telemetry.Health, error) {
	if v.Gauge == nil {
		return nil, errors.New("no telemetry source is configured")
	}
	var failed error
	health := func(what string, r telemetry.Range) map[string]telemetry.Health {
		if failed != nil {
			return nil
		}
		h, err := v.Gauge.Health(ctx, telemetry.Query{Environment: env, Range: r, Services: p.Services})
		if err != nil {
			failed = fmt.Errorf("%s could not be read: %w", what, err)
		}
		return h
	}
	if !p.Measured {
		p.Baseline, p.During = health("the level before the incident", p.Before), health("the level during the incident", p.Ill)
		p.Measured = failed == nil
	}
	now := health("the window", window)
	return now, failed
}
