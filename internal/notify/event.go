package notify

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/incident"
)

// Event is a card at a milestone: a line of the card file, and the body of an outgoing webhook.
type Event struct {
	// ID is the same each time this milestone of this incident is sent.
	ID   string `json:"id"`
	Name string `json:"event"`
	// Seq counts one incident's recorded deliveries. An event that overtakes one in doubt has the same.
	Seq  int       `json:"seq"`
	At   time.Time `json:"at"`
	Card Card      `json:"card"`
}

// NextEvent returns the event that follows the one that left mark, and the mark to keep once it is
// delivered. The event is nil if the incident has reached no new milestone since.
func (a Announcement) NextEvent(mark string) (*Event, string) {
	card := a.Card()
	now := card.milestone()
	count, last, _ := strings.Cut(mark, ":")
	if last == now {
		return nil, mark
	}
	seq, _ := strconv.Atoi(count) // The first mark is empty, and counts as 0.
	seq++
	mark = strconv.Itoa(seq) + ":" + now
	return &Event{ID: Digest(a.Key, mark), Name: eventName(a.Incident), Seq: seq, At: a.Incident.UpdatedAt, Card: card}, mark
}

// milestone leaves out what moves all the time: counts of alerts, confidences and single windows.
func (c Card) milestone() string {
	parts := []string{c.Status, string(c.Severity), string(c.Verdict), c.Escalation, strconv.FormatBool(c.Postmortem != "")}
	if c.Cause != nil {
		parts = append(parts, c.Cause.Service, string(c.Cause.Cause))
	}
	if c.Proposal != nil {
		parts = append(parts, c.Proposal.Hash)
	}
	if c.Closure != nil {
		parts = append(parts, c.Closure.Service, string(c.Closure.Cause), c.Closure.Note)
	}
	return Digest(parts...)
}

func eventName(i *incident.Incident) string {
	if i.Outcome == incident.Merged {
		return "incident.merged"
	}
	switch i.State {
	case incident.Intake, incident.Recall, incident.Investigate, incident.Propose:
		return "incident.investigate"
	case incident.Postmortem, incident.Memorize:
		return "incident.done"
	case incident.Escalated:
		// A pager that listens for escalations must not fire again when one is closed.
		if !handedOver(i) {
			return "incident.closed"
		}
	}
	return "incident." + string(i.State)
}

// Digest is a short name for a list of values, fit for a receipt.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:12])
}
