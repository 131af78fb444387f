package incident

import "time"

// EventKind says what an event records.
type EventKind string

// The kinds of event.
const (
	Opened         EventKind = "opened"
	AlertJoined    EventKind = "alert_joined"
	AlertResolved  EventKind = "alert_resolved"
	ToolCalled     EventKind = "tool_called"
	ModelCalled    EventKind = "model_called"
	Briefed        EventKind = "briefed"
	Revised        EventKind = "revised"
	Proposed       EventKind = "proposed"
	Withdrawn      EventKind = "withdrawn"
	Approved       EventKind = "approved"
	Declined       EventKind = "rejected"
	RunStarted     EventKind = "run_started"
	RunFinished    EventKind = "run_finished"
	WindowChecked  EventKind = "window_checked"
	Ended          EventKind = "ended"
	HandedOver     EventKind = "escalated"
	Closed         EventKind = "closed"
	Asked          EventKind = "asked"
	Resumed        EventKind = "resumed"
	Retried        EventKind = "retried"
	MemoryAmended  EventKind = "memory_amended"
	MergedIncident EventKind = "merged"
)

// Event is one row of the append-only audit log, which is also an incident's activity feed.
type Event struct {
	Incident ID `json:"incident"`
	// Seq counts an incident's events from 1 with no gaps, so a reader can resume after any of them.
	Seq  int64     `json:"seq"`
	At   time.Time `json:"at"`
	Kind EventKind `json:"kind"`
	// Actor is empty for what Agent 99 did by itself.
	Actor string `json:"actor,omitempty"`
	Text  string `json:"text"`
}

// Routine reports whether events of this kind are detail that a timeline leaves out.
func (k EventKind) Routine() bool {
	return k == ToolCalled || k == ModelCalled || k == WindowChecked || k == Asked || k == Resumed || k == Retried
}
