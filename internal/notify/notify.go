// Package notify tells people and other tools about incidents.
package notify

import (
	"context"
	"errors"
	"time"

	"github.com/agent99/agent99/internal/incident"
)

// Notifier shows an incident's current state somewhere. The outbox calls it after each change that
// people care about, one call at a time for an incident, and again after a failure. Changes made
// meanwhile are coalesced, so a notifier sees the latest state and may not see each one.
type Notifier interface {
	// Name identifies the notifier in the outbox, and must not change between runs.
	Name() string
	// Announce returns the notifier's new receipt. A receipt that is not empty is kept even with an error.
	Announce(ctx context.Context, a Announcement) (receipt string, err error)
}

// Announcement is an incident to show.
type Announcement struct {
	// Incident comes with at most its first few alerts.
	Incident *incident.Incident
	// Key is unique to this incident in this installation and the same on every call.
	Key string
	// Receipt is what the last call returned, in the notifier's own format. It is empty at first.
	Receipt string
	// InDoubt is set when an earlier call failed or was cut short, so that it may have done more
	// than Receipt says. The notifier then looks before it posts.
	InDoubt bool
	// Link opens the incident in the console.
	Link string
}

// ErrRefused marks a failure that trying again will not cure until someone changes the set-up.
var ErrRefused = errors.New("refused")

// RetryAfter is an error from a receiver that said when to try again.
type RetryAfter struct {
	Wait time.Duration
}

func (e *RetryAfter) Error() string { return "rate limited for " + e.Wait.String() }
