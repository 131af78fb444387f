package notify

import (
	"context"

	"github.com/agent99/agent99/internal/incident"
)

// Replier is a Notifier through which people ask follow-ups.
type Replier interface {
	// Reply shows an answer. It is called again after a crash or any failure but ErrRefused, so it
	// must be safe to repeat.
	Reply(ctx context.Context, r Reply) error
}

// Address is where a follow-up's answer is awaited.
type Address struct {
	// Notifier names a Replier, and Place is in that notifier's own terms.
	Notifier, Place string
}

// Reply is an answer to show.
type Reply struct {
	Incident incident.ID
	// Key is the incident's Announcement.Key, and Place is from the question's Address.
	Key, Place string
	Exchange   incident.Exchange
}
