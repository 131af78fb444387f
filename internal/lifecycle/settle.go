package lifecycle

import (
	"context"
	"time"
)

// Settle waits until no task is running or due, and returns when the next one is, or zero if none is
// left. With a manual clock, setting it to that time and settling again runs an incident to its end.
func (e *Engine) Settle(ctx context.Context) (next time.Time, err error) {
	for {
		changed := e.changed.next()
		next, busy, err := e.Store.Outlook(ctx, e.kinds())
		if err != nil {
			return time.Time{}, err
		}
		if !busy && (next.IsZero() || next.After(e.Clock.Now())) {
			return next, nil
		}
		for _, l := range e.lanes {
			l.nudge()
		}
		select {
		case <-ctx.Done():
			return time.Time{}, ctx.Err()
		case <-changed:
		case <-time.After(time.Second):
		}
	}
}

func (e *Engine) kinds() []string {
	var kinds []string
	for kind := range e.lanes {
		kinds = append(kinds, string(kind))
	}
	return kinds
}
